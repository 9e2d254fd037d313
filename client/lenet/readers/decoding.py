"""From the class probabilities at each time step of a field to its text, and the probability that this is right."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from lenet.arrays import Floats
from lenet.readers.alphabet import canonical, spellings, without_marks
from lenet.readers.beam_search import Prefix, search
from lenet.readers.constraints import Length, Pattern

# The odds, before looking, that a field breaks its length or pattern. Without them, a clear field that does would give
# a sure answer that does not.
ODDS_OF_BREAKING = 0.02
_SAME_SPIKE = 0.3  # a character goes on for as long as its class is likelier than this


class Spike(NamedTuple):
    number: int  # of the class
    time_step: float  # of its centre
    confidence: float


@dataclass(slots=True)
class Decoded:
    text: str
    spikes: list[Spike]  # one for each character of the text
    probability: float
    view: int  # that in which the spikes lie
    broken: Literal["length", "pattern"] | None = None  # what the field clearly breaks, however probable its text is


class _Candidate(NamedTuple):
    probability: float  # the mean over the views
    highest: float  # in any view
    view: int  # that one
    prefix: Prefix  # in that view


class _Pool(NamedTuple):
    """Texts that say the same number."""

    probability: float
    texts: list[str]  # the likeliest first


def decode(
    views: Sequence[Floats],
    labels: Sequence[str],
    length: Length | None = None,
    pattern: Pattern | None = None,
) -> Decoded:
    """The likeliest text. Each view is probabilities [time steps, classes] for the same field, and a text's probability
    is its mean over them. Texts that say the same number are summed.

    A `length` and a `pattern` settle close calls. A field that clearly breaks one is `broken`. With a pattern it is
    then read as if there were no constraint. With a length alone it gets the likeliest text of that length, and a
    probability of under a half. An empty field stays empty, and breaks nothing.
    """
    if pattern:
        pattern.check(labels)

    def spelt(text: str) -> list[str]:
        if text.isdigit():
            return [text]
        return [form for form in spellings(text) if canonical(form) == canonical(text) and set(form) <= set(labels)]

    def fitting(texts: list[str]) -> tuple[str, str] | None:
        """The first of a pool's texts that can be spelt so as to fit, and that spelling."""
        if length and len(without_marks(texts[0])) not in length:
            return None
        # A slanted 1 may always be a slash, so that is no way to lose a digit.
        if not pattern and texts[0].count("/") > best.count("/"):
            return None
        return next(((text, form) for text in texts for form in spelt(text) if not pattern or pattern.fits(form)), None)

    def admits(prefix: Prefix) -> bool:
        if length and prefix.length > length.most:
            return False
        if not pattern:
            return True
        text = prefix.text(labels)
        return any(pattern.fits(form, partial=True) for form in spellings(text))

    def answer(text: str, form: str, probability: float) -> Decoded:
        _, _, view, prefix = candidates[text]
        spikes = _spikes(prefix, views[view])
        if form != text:
            spikes = [spike._replace(number=labels.index(label)) for spike, label in zip(spikes, form, strict=False)]
        return Decoded(form, spikes, min(probability, 1.0), view)

    candidates = _candidates(views, labels)
    pools = _pools(candidates)
    free, best = pools[0], pools[0].texts[0]
    if not best or not (length or pattern):
        return answer(best, spelt(best)[0], free.probability)

    outside = sum(probability for probability, texts in pools if not fitting(texts))
    if not fitting(free.texts):
        for text, found in _candidates(views, labels, admits, force=not pattern).items():
            if text not in candidates or found.probability >= candidates[text].probability:
                candidates[text] = found
        pools = _pools(candidates)
    fits = [(probability, fit) for probability, texts in pools if (fit := fitting(texts))]
    inside = sum(probability for probability, _ in fits)
    is_broken = not fits or inside < ODDS_OF_BREAKING * outside
    if pattern and is_broken:
        decoded = answer(best, spelt(best)[0], free.probability)
        decoded.broken = "length" if any(map(pattern.fits, spelt(best))) else "pattern"
        return decoded
    if fits:
        # What the search did not follow is taken to fit, and so counts against the answer.
        decoded = answer(*fits[0][1], fits[0][0] / max(1 - (1 - ODDS_OF_BREAKING) * outside, inside))
    else:  # the field is too narrow for so many characters
        decoded = answer(best, spelt(best)[0], 0.0)
    decoded.broken = "length" if is_broken else None
    return decoded


def _candidates(
    views: Sequence[Floats], labels: Sequence[str], admits: Callable[[Prefix], bool] | None = None, force: bool = False
) -> dict[str, _Candidate]:
    candidates: dict[str, _Candidate] = {}
    for view, probabilities in enumerate(views):
        for prefix, share in search(probabilities, labels, admits, force=force).items():
            text, mean = prefix.text(labels), share / len(views)
            if (before := candidates.get(text)) is None:
                candidates[text] = _Candidate(mean, share, view, prefix)
            elif share > before.highest:
                candidates[text] = _Candidate(before.probability + mean, share, view, prefix)
            else:
                candidates[text] = before._replace(probability=before.probability + mean)
    return candidates


def _pools(candidates: dict[str, _Candidate]) -> list[_Pool]:
    """The likeliest first."""
    pools: dict[str, _Pool] = {}
    for text in sorted(candidates, key=lambda text: -candidates[text].probability):
        probability, texts = pools.get(key := canonical(text), (0.0, []))
        pools[key] = _Pool(probability + candidates[text].probability, [*texts, text])
    return sorted(pools.values(), reverse=True)


def _spikes(prefix: Prefix, probabilities: Floats) -> list[Spike]:
    """A character's confidence is its class's share of all characters' at its time steps, times the chance that there
    is a character at all.
    """
    spikes, end = [], len(probabilities)
    while prefix.before is not None:
        number = prefix.number
        step = start = max(min(prefix.start, end - 1), 0)
        own = moment = total = most = 0.0
        while step == start or (step < end and probabilities.item(step, number) > _SAME_SPIKE):
            share = probabilities.item(step, number) or 1e-30
            any_character = max(1 - probabilities.item(step, -1), share)
            own, moment = own + share, moment + (step - start) * share
            total, most, step = total + any_character, max(most, any_character), step + 1
        spikes.append(Spike(number, start + moment / own, min(own / total * most, 1.0)))
        prefix, end = prefix.before, start
    return spikes[::-1]
