"""The encoders, the decoders and the phonetic branch, each layer written once over `kernels`."""
