"""`onmt_server`: OpenNMT-py's REST interface, with requests batched together."""
