"""From files of text to ids: transforms, vocabularies, corpora and batches. It needs no torch."""
