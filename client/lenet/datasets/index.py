"""A table that is sorted and searched on disk, so that a million file names cost no more memory than a thousand."""

import sqlite3
import weakref


def scratch_database(owner: object, schema: str) -> sqlite3.Connection:
    """SQLite keeps a nameless database in a temporary file, which goes when `owner` or the process does."""
    database = sqlite3.connect("", check_same_thread=False)
    weakref.finalize(owner, database.close)
    database.executescript(f"PRAGMA journal_mode = OFF; {schema}")
    return database
