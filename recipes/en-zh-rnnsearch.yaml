# Yang et al., Table 1: the RNNsearch baseline.
# Translate with -beam_size 8 -replace_unk.

extends: en-zh-phonetic.yaml
save_model: runs/en-zh-rnnsearch/model
phonetic_decoder: false
