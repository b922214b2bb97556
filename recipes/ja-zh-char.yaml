# Zhang and Matsumoto, Table III: characters with input feeding.
# Translate with -beam_size 5, the default.

extends: ja-zh-radical-dropout08.yaml
save_model: runs/ja-zh-char/model
transforms: [nfkc, segment, filtertoolong]
src_word_vec_size: 512
feat_vec_size: null
feat_merge: null
