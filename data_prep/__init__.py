"""Corpora as their publishers ship them, turned into train, dev and test files."""
