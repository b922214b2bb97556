# Yang et al., Table 1: PA-NMT, which is RNNsearch with a pinyin decoder.
# Translate with -beam_size 8 -replace_unk --phonetic_alpha 0.5.

save_model: runs/ja-zh-phonetic/model
data:
  train:
    path_src: data/ja-zh/train.ja
    path_tgt: data/ja-zh/train.zh
  valid:
    path_src: data/ja-zh/dev.ja
    path_tgt: data/ja-zh/dev.zh

transforms: [nfkc, segment, filtertoolong]
src_segmenter: ja
tgt_segmenter: zh
src_seq_length: 192
tgt_seq_length: 192
src_vocab_size: 30000
tgt_vocab_size: 30000

encoder_type: brnn
decoder_type: rnnsearch
phonetic_decoder: true
rnn_type: GRU
layers: 1
enc_hid_size: 2048            # 1024 in each direction
dec_hid_size: 1024
global_attention: mlp
word_vec_size: 512

param_init_glorot_normal: true
optim: adadelta
learning_rate: 1.0
learning_rate_decay: 1.0      # none; the default would halve the rate from step 50,000 on
max_grad_norm: 1              # as in Bahdanau et al.; the paper does not say
batch_size: 128
dropout: 0.0

# Ours: the paper does not say when it stops.
train_steps: 0                # no limit
valid_epochs: 1
early_stopping: 4
save_checkpoint_steps: 5000
keep_checkpoint: 2
report_every: 20
model_dtype: auto
seed: 1
