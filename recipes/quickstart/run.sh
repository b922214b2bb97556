#!/usr/bin/env bash
# Build a small corpus of human translations, train a model from each paper on it, and score them.
# `make quickstart` runs this. It replaces runs/quickstart, and no other existing file.
set -euo pipefail
here=$(dirname "$0")
data=data/quickstart
runs=runs/quickstart

heading() { printf '\n== %s\n' "$1"; }

# translate_and_score MODEL LANGUAGE [FLAGS...]
translate_and_score() {
  local test=$data/$2-zh/test output=$runs/$1.zh
  onmt_translate -model "$runs/$1_best.pt" -src "$test.$2" -output "$output" "${@:3}"
  heading "The $1 model on held-out sentences"
  paste -d '\n' "$test.$2" "$output" "$test.zh" |
    awk 'NR <= 15 { print (NR % 3 == 1 ? "source     " : NR % 3 == 2 ? "model      " : "reference  ") $0 }
         NR <= 15 && NR % 3 == 0 { print "" }'
  onmt_evaluate -hyp "$output" -ref "$test.zh"
}

heading "Building the corpus"
bash "$here/corpus.sh"
for language in ja en; do
  # The papers' recipes read data/<pair>. A corpus that is already there is the user's.
  if [ -z "$(ls -A "data/$language-zh" 2>/dev/null)" ]; then
    mkdir -p "data/$language-zh"
    cp "$data/$language-zh"/* "data/$language-zh"
  else
    echo "data/$language-zh is left as it is"
  fi
done

rm -rf "$runs"
heading "Training a small radical model, Japanese to Chinese"
onmt_train -config "$here/radical.yaml"
heading "Training a small phonetic model, English to Chinese"
onmt_train -config "$here/phonetic.yaml"

translate_and_score radical ja
heading "For comparison, copying the Japanese unchanged"
onmt_evaluate -hyp "$data/ja-zh/test.ja" -ref "$data/ja-zh/test.zh"
translate_and_score phonetic en --phonetic_alpha 0.5 -beam_size 8 -replace_unk

heading "Try next"
cat <<EOF
source .venv/bin/activate
echo 'ファイルを削除できません。' | onmt_translate -model $runs/radical_best.pt -src - -output -
echo 'Unable to delete the file.' | onmt_translate -model $runs/phonetic_best.pt -src - -output - --phonetic_alpha 0.5
onmt_server -model $runs/phonetic_best.pt       # then open the address that it prints
echo '溝幅は10mm以上' | onmt_annotate --radicals
onmt_train -config recipes/ja-zh-radical.yaml   # the paper's full model; your own text goes in data/ja-zh
EOF
