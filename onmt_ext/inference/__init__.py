"""Text in, text out: the translator, and what stands between text and the search."""
