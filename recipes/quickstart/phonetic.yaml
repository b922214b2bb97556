# A small en-zh-phonetic.yaml, with a faster optimiser: a minute or two on two cores.

save_model: runs/quickstart/phonetic
data:
  train:
    path_src: data/quickstart/en-zh/train.en
    path_tgt: data/quickstart/en-zh/train.zh
  valid:
    path_src: data/quickstart/en-zh/dev.en
    path_tgt: data/quickstart/en-zh/dev.zh

transforms: [nfkc, segment, filtertoolong]
src_segmenter: en
tgt_segmenter: zh
src_seq_length: 40
tgt_seq_length: 40
src_words_min_frequency: 2    # so that the model meets <unk>, and -replace_unk has work to do
tgt_words_min_frequency: 2

encoder_type: brnn
decoder_type: rnnsearch
phonetic_decoder: true
rnn_type: GRU
layers: 1
enc_hid_size: 256
dec_hid_size: 128
global_attention: mlp
word_vec_size: 128

optim: adam
learning_rate: 0.006
start_decay_steps: 550
decay_steps: 100
batch_type: tokens
batch_size: 800
normalization: tokens
dropout: 0.2
label_smoothing: 0.1
train_steps: 750
valid_steps: 250
valid_batch_size: 2000
report_every: 250
model_dtype: auto
seed: 1
