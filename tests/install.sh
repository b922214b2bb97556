#!/bin/sh
# Install with plain pip, from a wheel and then from a git URL, and use each outside the checkout.
# `make test-install` runs this on the committed tree. pip resolves torch 2.2.2, which takes 6 GB.
set -eu
repository=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
"${PYTHON:-python3}" -m venv venv
PATH=$work/venv/bin:$PATH
export PIP_QUIET=1 PIP_DISABLE_PIP_VERSION_CHECK=1

use() {
  mkdir -p "$1/data/ja-zh"
  cd "$1"
  onmt_train --version
  onmt_recipes
  for split in train dev; do
    printf '犬が走る。\n猫が寝る。\n%.0s' 1 2 >data/ja-zh/$split.ja
    printf '狗在跑。\n猫在睡。\n%.0s' 1 2 >data/ja-zh/$split.zh
  done
  small='-hidden_size 32 -learning_rate 0.01 -dropout 0 -valid_epochs 60 -train_epochs 60'
  onmt_train -config recipes/ja-zh-radical.yaml $small -optim adam -phonetic_decoder
  onmt_train -config recipes/ja-zh-best.yaml $small -word_vec_size 32 -warmup_steps 5
  for model in radical best; do
    onmt_translate -model runs/ja-zh-$model/model_best.pt -src data/ja-zh/dev.ja -output out.zh \
      -report out.html 2>chatter
    diff out.zh data/ja-zh/dev.zh
    diff chatter /dev/null
    grep -q '<ruby>狗<rt>gǒu' out.html
  done
  python - <"$repository/tests/installed.py"
  cd ..
}

git clone --quiet "$repository" clone
pip wheel --no-deps --wheel-dir dist ./clone

# uv, in the clone, with only the packages that matter to whose scripts win.
pip install uv==0.14.0
pip download --no-deps --dest rivals OpenNMT-py==3.5.1 setuptools
uv venv --quiet --python venv/bin/python by-uv
uv pip install --directory clone --python "$work/by-uv" --offline --no-cache --no-deps \
  "$work"/rivals/*.whl . 2>&1 | grep 'without build isolation'
grep -q onmt_ext by-uv/bin/onmt_train

pip install --no-compile dist/*.whl
rm -rf clone
use wheel
pip uninstall --yes onmt-ext
pip install "git+file://$repository"
use git
echo "Both installations train, translate and serve."
