# Zhang and Matsumoto, Table III: radicals and input feeding, at dropout 0.8.
# Translate with -beam_size 5, the default.

extends: ja-zh-radical.yaml
save_model: runs/ja-zh-radical-dropout08/model
dropout: 0.8
