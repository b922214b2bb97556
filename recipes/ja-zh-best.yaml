# Our best for some tens of thousands of pairs on a small machine. docs/train.md has the reasons.
# For only an epoch or two of a larger corpus, turn the regularisers off:
#   -consistency 0 -dropout 0 -token_dropout 0 -learning_rate 0.004 -weight_decay 0.1
# Translate with -end_penalty 2.

save_model: runs/ja-zh-best/model
data:
  train:
    path_src: data/ja-zh/train.ja
    path_tgt: data/ja-zh/train.zh
  valid:
    path_src: data/ja-zh/dev.ja
    path_tgt: data/ja-zh/dev.zh

transforms: [nfkc, segment, filtertoolong]
src_segmenter: han
tgt_segmenter: han
src_seq_length: 400
tgt_seq_length: 400
src_words_min_frequency: 2    # so that the pointer learns to copy unknown words
tgt_words_min_frequency: 2

encoder_type: transformer
decoder_type: transformer
enc_layers: 3
dec_layers: 2
hidden_size: 192
word_vec_size: 192
heads: 4
transformer_ff: 384
max_relative_positions: -1    # rotary
scale_embeddings: true
share_decoder_embeddings: true
pointer: true

param_init: 0.1
optim: muon
learning_rate: 0.008
adam_beta2: 0.98
weight_decay: 0.2
decay_method: linear
warmup_steps: 50
max_grad_norm: 1
batch_size: 64
normalization: tokens

dropout: 0.15
attention_dropout: 0.0
token_dropout: 0.1
label_smoothing: 0.1
consistency: 1.0

train_steps: 0                # no limit
train_epochs: 30
valid_epochs: 1
save_checkpoint_steps: 2000
keep_checkpoint: 2
report_every: 100
model_dtype: auto
seed: 1
