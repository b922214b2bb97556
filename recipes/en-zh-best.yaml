# Our best for some tens of thousands of pairs on a small machine. docs/train.md has the reasons.
# For only an epoch or two of a larger corpus, turn the regularisers off:
#   -consistency 0 -dropout 0 -token_dropout 0 -learning_rate 0.004 -weight_decay 0.1
# Translate with -end_penalty 2.

extends: ja-zh-best.yaml
save_model: runs/en-zh-best/model
data:
  train:
    path_src: data/en-zh/train.en
    path_tgt: data/en-zh/train.zh
  valid:
    path_src: data/en-zh/dev.en
    path_tgt: data/en-zh/dev.zh
src_segmenter: en

dropout: 0.1
token_dropout: 0.05
train_epochs: 12
