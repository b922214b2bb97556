# Yang et al., Table 1: the RNNsearch baseline.
# Translate with -beam_size 8 -replace_unk.

extends: ja-zh-phonetic.yaml
save_model: runs/ja-zh-rnnsearch/model
phonetic_decoder: false
