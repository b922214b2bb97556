#!/bin/sh
# install.sh pip|uv PYTHON
# Install the committed tree from a wheel and then from a git URL, and use each outside the checkout.
set -eu
repository=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap '[ $? = 0 ] || find "$work" -maxdepth 2 \( -name log -o -name chatter \) -exec tail {} +; rm -rf "$work"' EXIT
cd "$work"
"$2" -m venv venv
PATH=$work/venv/bin:$PATH
export VIRTUAL_ENV="$work/venv" PIP_QUIET=1 PIP_DISABLE_PIP_VERSION_CHECK=1
unset PYTHONDONTWRITEBYTECODE
case $1 in
  pip) install='pip install --no-compile' uninstall='pip uninstall --yes' ;;
  uv) install='uv --quiet pip install' uninstall='uv --quiet pip uninstall' ;;
esac

use() {
  mkdir -p "$1/data/ja-zh"
  cd "$1"
  onmt-ext --version
  onmt_recipes
  for split in train dev; do
    printf '犬が走る。\n猫が寝る。\n%.0s' 1 2 >data/ja-zh/$split.ja
    printf '狗在跑。\n猫在睡。\n%.0s' 1 2 >data/ja-zh/$split.zh
  done
  small='-hidden_size 32 -learning_rate 0.01 -dropout 0 -valid_epochs 60 -train_epochs 60'
  onmt_train -config recipes/ja-zh-radical.yaml $small -optim adam -phonetic_decoder 2>log
  onmt-ext train -config recipes/ja-zh-best.yaml $small -word_vec_size 32 -warmup_steps 5 2>>log
  if grep -v ' INFO\] ' log; then exit 1; fi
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
rm -rf clone
$install dist/*.whl
use wheel
$uninstall onmt-ext
$install "git+file://$repository"
use git

$install ./git/recipes/strokes
onmt_train -config git/recipes/strokes/strokes.yaml -train_steps 1 \
  -data '{train: {path_src: git/data/ja-zh/train.ja, path_tgt: git/data/ja-zh/train.zh}}' 2>log
python -c "
from onmt_ext.checkpoint import Checkpoint
assert '11' in Checkpoint.load('runs/strokes/model_step_1.pt').vocabs.features[1]  # 猫"
echo "Under $1, a wheel and a git URL train, translate and serve, and a plug-in is found."
