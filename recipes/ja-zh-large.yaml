# For a corpus of ASPEC's size, on a GPU: add -gpu_ranks 0.
# UNMEASURED: it is ja-zh-best.yaml scaled up by the usual rules, and has never had a full run.

save_model: runs/ja-zh-large/model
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
enc_layers: 6
dec_layers: 6
hidden_size: 512
word_vec_size: 512
heads: 8
transformer_ff: 2048
max_relative_positions: -1    # rotary
scale_embeddings: true
share_decoder_embeddings: true
pointer: true

param_init: 0.05
optim: muon
learning_rate: 0.002
adam_beta2: 0.98
weight_decay: 0.1
decay_method: linear
warmup_steps: 1000
max_grad_norm: 1
batch_size: 12000
batch_type: tokens
valid_batch_size: 12000
normalization: tokens

dropout: 0.1
attention_dropout: 0.0
token_dropout: 0.05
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
