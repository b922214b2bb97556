title: The weight of the phonetic decoder
sources: [ja, en]
metrics: [word_bleu, zh_bleu]
splits: [dev]

small: phonetic.yaml  # whose models this shares

systems:
  - &none
    name: α = 0
    recipe: ../{source}-zh-phonetic.yaml
    search: &search {beam_size: 8, replace_unk: true, phonetic_alpha: 0}
  - {<<: *none, against: α = 0, name: α = 0.25, search: {<<: *search, phonetic_alpha: 0.25}}
  - {<<: *none, against: α = 0, name: α = 0.5, search: {<<: *search, phonetic_alpha: 0.5}}
  - {<<: *none, against: α = 0, name: α = 0.75, search: {<<: *search, phonetic_alpha: 0.75}}
  - {<<: *none, against: α = 0, name: α = 1, search: {<<: *search, phonetic_alpha: 1}}
  - {<<: *none, against: α = 0, name: α = 2, search: {<<: *search, phonetic_alpha: 2}}
