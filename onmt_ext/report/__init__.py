"""A view into a model's choices, as HTML: `onmt_translate -report`, and the server's page."""
