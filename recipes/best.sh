#!/bin/sh
# Our best recipe, and what its pointer and its penalty on ending are worth.
#   recipes/best.sh data/ja-zh [-size small] [-gpu 0] [-h]
exec onmt_experiment -config "$(dirname "$0")/experiments/best.yaml" "$@"
