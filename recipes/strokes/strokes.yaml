# The quick start's radical model, with stroke counts too. First: pip install ./recipes/strokes

extends: ../quickstart/radical.yaml
save_model: runs/strokes/model
transforms: [nfkc, segment, radicals, strokes, filtertoolong]
