"""Whole pages: their tables, and the fields of a form."""
