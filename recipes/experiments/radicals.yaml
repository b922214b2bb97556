title: Radicals as a source feature (Zhang and Matsumoto, Table III)
sources: [ja]
metrics: [word_bleu, zh_bleu]
papers_corpus: {ja: ASPEC-JC}

# With Adam and unscaled embeddings, some runs this small stall, and seeds differ by several points.
small:
  widths: 0.5
  dropout: 0.5  # at 0.8, a narrow model learns next to nothing in three epochs
  options: {optim: muon, learning_rate: 0.008, decay_method: linear, warmup_steps: 50,
            batch_size: 128, train_epochs: 3, scale_embeddings: true}

systems:
  - name: characters
    recipe: ../ja-zh-char-nofeed.yaml
    paper: {ja: {dev: {ppl: 3.82}, devtest: {word_bleu: 38.24}, test: {word_bleu: 38.57}}}
  - name: + input feeding
    recipe: ../ja-zh-char.yaml
    against: characters
    paper: {ja: {dev: {ppl: 3.73}, devtest: {word_bleu: 39.03}, test: {word_bleu: 39.25}}}
  - name: + radicals
    recipe: ../ja-zh-radical-dropout08.yaml
    against: + input feeding
    paper: {ja: {dev: {ppl: 3.64}, devtest: {word_bleu: 39.62}, test: {word_bleu: 39.65}}}
  - name: + dropout 0.3
    recipe: ../ja-zh-radical.yaml
    against: + radicals
    paper: {ja: {dev: {ppl: 3.07}, devtest: {word_bleu: 40.58}, test: {word_bleu: 40.61}}}

  - name: no radicals, dropout 0.3
    recipe: ../ja-zh-char.yaml
    options: {dropout: 0.3}
    against: + dropout 0.3
    control: true
  - name: shuffled radicals, dropout 0.3
    recipe: ../ja-zh-radical.yaml
    options: {shuffle_radicals: seed}
    against: + dropout 0.3
    control: true
