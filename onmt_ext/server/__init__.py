"""`onmt_server`: stock's REST interface, with requests batched together."""
