"""OpenNMT-py and its tokenizer, in their own environment and another process."""

import json
import os
import subprocess
from functools import cache
from pathlib import Path

ROOT = Path(__file__).parents[2]
PYTHON = Path(os.environ.get("OPENNMT_PYTHON", ROOT / ".venv-opennmt/bin/python"))

# Its bare torch.load needs the first on a current torch.
_ENVIRONMENT = {"TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD": "1", "OMP_NUM_THREADS": "1"}
_COMMANDS = """
import importlib, json, sys
for name, *arguments in json.load(sys.stdin):
    sys.argv[1:] = arguments
    importlib.import_module("onmt.bin." + name).main()
"""
_FUNCTION = """
import json, sys
output, sys.stdout = sys.stdout, sys.stderr
{source}
json.dump(main(*json.load(sys.stdin)), output)
"""


def run_commands(jobs):
    """Run OpenNMT-py's commands, each given as [name, *arguments], in one process."""
    return _run(_COMMANDS, [[str(argument) for argument in job] for job in jobs])


def call(source, *arguments):
    """What the function `main` in this source returns there. Both ways go by JSON."""
    result = _run(_FUNCTION.format(source=source), arguments)
    assert result.returncode == 0, result.stderr[-3000:]
    return json.loads(result.stdout)


@cache
def real_pairs(language):
    """The quick start's training text, from `ja` or `en`, which `make test-parity` builds."""
    files = (ROOT / f"data/quickstart/{language}-zh/train.{side}" for side in (language, "zh"))
    return list(zip(*(file.read_bytes().decode().split("\n")[:-1] for file in files), strict=True))


def _run(program, given):
    return subprocess.run(
        [PYTHON, "-I", "-X", "utf8", "-W", "ignore", "-c", program],
        input=json.dumps(given, default=str),
        env=os.environ | _ENVIRONMENT,
        capture_output=True,
        encoding="utf-8",
        check=False,
    )
