# For a corpus of ASPEC's size, on a GPU: add -gpu_ranks 0.
# UNMEASURED: it is ja-zh-best.yaml scaled up by the usual rules, and has never had a full run.

extends: ja-zh-best.yaml
save_model: runs/ja-zh-large/model

enc_layers: 6
dec_layers: 6
hidden_size: 512
word_vec_size: 512
heads: 8
transformer_ff: 2048

param_init: 0.05
learning_rate: 0.002
weight_decay: 0.1
warmup_steps: 1000
batch_size: 12000
batch_type: tokens
valid_batch_size: 12000

dropout: 0.1
token_dropout: 0.05
