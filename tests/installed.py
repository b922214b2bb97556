"""The API and the server of an installed package. `install.sh` runs this beside its models."""

import json
import re
import subprocess
import sys
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import onmt_ext

MODEL = "runs/ja-zh-radical/model_best.pt"

package = Path(onmt_ext.__path__[0])
assert package.is_relative_to(sys.prefix) and (package / "py.typed").exists()
(result,) = onmt_ext.Translator.load(MODEL).translate(["犬が走る。"], phonetic_alpha=0.5)
assert (result.text, result.pinyin[0]) == ("狗在跑。", "gou3") and result.phonetic_score < 0

command = ["onmt_server", "-model", MODEL, "-port", "0"]
with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
    try:
        url = re.search(r"http://\S+", server.stderr.readline())[0]
        fetch, body = build_opener(ProxyHandler({})).open, json.dumps([{"src": "猫が寝る。"}])
        answer = json.load(fetch(f"{url}/translator/translate", body.encode()))
        assert answer[0][0]["tgt"] == "猫在睡。" and b"<textarea" in fetch(url).read()
    finally:
        server.terminate()
    assert (server.wait(), server.stderr.read()) == (0, "")
