# Zhang and Matsumoto, Table III: radicals and input feeding at dropout 0.3, the best row.
# Translate with -beam_size 5, the default.

save_model: runs/ja-zh-radical/model
data:
  train:
    path_src: data/ja-zh/train.ja
    path_tgt: data/ja-zh/train.zh
  valid:
    path_src: data/ja-zh/dev.ja
    path_tgt: data/ja-zh/dev.zh

transforms: [nfkc, segment, radicals, filtertoolong]
src_segmenter: char
tgt_segmenter: char
src_seq_length: 400
tgt_seq_length: 400

encoder_type: brnn
decoder_type: rnn
rnn_type: LSTM
layers: 1
hidden_size: 512
global_attention: general
input_feed: 1
src_word_vec_size: 448        # with the radical's 64, the baseline's 512; the split is ours
feat_vec_size: 64
feat_merge: concat
tgt_word_vec_size: 512

param_init: 0.1
optim: sgd
learning_rate: 1.0
decay_method: plateau         # ours: the paper gives no decay
learning_rate_decay: 0.5
max_grad_norm: 1
batch_size: 10
dropout: 0.3
embedding_dropout: false      # as in the paper's Lua OpenNMT

# Ours: the paper does not say when it stops.
train_steps: 0                # no limit
valid_epochs: 1
early_stopping: 4
save_checkpoint_steps: 10000
keep_checkpoint: 2
report_every: 200
model_dtype: auto
seed: 1
