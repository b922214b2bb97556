# Zhang and Matsumoto, Table III: characters alone.
# Translate with -beam_size 5, the default.

extends: ja-zh-char.yaml
save_model: runs/ja-zh-char-nofeed/model
input_feed: 0
