"""The encoder, the decoders and the phonetic branch. Weights have stock OpenNMT-py's names."""
