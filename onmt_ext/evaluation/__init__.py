"""Scoring translations, and testing the differences between scores. It imports no torch."""
