"""The number that a text stands for, where there is no doubt about it."""

import re
from decimal import Decimal

from lenet.readers.alphabet import canonical

_PLAIN = re.compile(r"-?(\d+(\.\d+)?|\.\d+)", re.ASCII)
_THOUSANDS_OR_NOT = re.compile(r"-?[1-9]\d{0,2}[.,]\d{3}", re.ASCII)
_GROUPED = re.compile(r"(?P<whole>-?[1-9]\d{0,2}(?P<mark>[.,])\d{3}((?P=mark)\d{3})*)((?!(?P=mark))[.,](?P<part>\d+))?")


def amount_of(text: str, decimal_mark: str = "") -> Decimal | None:
    """`1.234` and `1,234` are thousands to some writers and decimals to others, so they need a `decimal_mark`."""
    text = canonical(text)
    if _THOUSANDS_OR_NOT.fullmatch(text):
        if not decimal_mark:
            return None
        return Decimal(re.sub("[.,]", "." if decimal_mark in text else "", text))
    if grouped := _GROUPED.fullmatch(text):
        return Decimal(f"{grouped['whole'].replace(grouped['mark'], '')}.{grouped['part'] or ''}")
    return Decimal(plain) if _PLAIN.fullmatch(plain := text.replace(",", ".")) else None
