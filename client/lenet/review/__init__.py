"""Reviewing the results of `score` and `extract`: a web page, its log of corrections, and what is learned from them."""
