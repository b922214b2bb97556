# Yang et al., Table 1: PA-NMT, which is RNNsearch with a pinyin decoder.
# Translate with -beam_size 8 -replace_unk --phonetic_alpha 0.5.

extends: ja-zh-phonetic.yaml
save_model: runs/en-zh-phonetic/model
data:
  train:
    path_src: data/en-zh/train.en
    path_tgt: data/en-zh/train.zh
  valid:
    path_src: data/en-zh/dev.en
    path_tgt: data/en-zh/dev.zh
src_segmenter: en
