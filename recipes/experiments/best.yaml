title: The best recipe
sources: [ja, en]
metrics: [zh_bleu, word_bleu, chrf]

small:
  options: {train_epochs: 3}

systems:
  - name: best
    recipe: ../{source}-zh-best.yaml
    search: {end_penalty: 2}
  - name: no penalty on ending
    recipe: ../{source}-zh-best.yaml
    against: best

  - name: no pointer
    recipe: ../{source}-zh-best.yaml
    options: {pointer: false}
    search: {end_penalty: 2, ban_unk_token: true}
    against: best
    control: true
