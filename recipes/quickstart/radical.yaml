# ja-zh-radical.yaml at half the width, with a faster optimiser: a minute or two on two cores.

save_model: runs/quickstart/radical
data:
  train:
    path_src: data/quickstart/ja-zh/train.ja
    path_tgt: data/quickstart/ja-zh/train.zh
  valid:
    path_src: data/quickstart/ja-zh/dev.ja
    path_tgt: data/quickstart/ja-zh/dev.zh

transforms: [nfkc, segment, radicals, filtertoolong]
src_segmenter: char
tgt_segmenter: char
src_seq_length: 80
tgt_seq_length: 80

encoder_type: brnn
layers: 1
hidden_size: 256
src_word_vec_size: 224
feat_vec_size: 32
tgt_word_vec_size: 256

optim: adam
learning_rate: 0.004
start_decay_steps: 700
decay_steps: 100
batch_type: tokens
batch_size: 1200
normalization: tokens
dropout: 0.3
embedding_dropout: false
label_smoothing: 0.1
train_steps: 900
valid_steps: 300
valid_batch_size: 2000
report_every: 300
model_dtype: auto
seed: 1
