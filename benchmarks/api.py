"""Translate a file through the Python API, for `breadth` to time: MODEL SOURCE"""

import sys

from onmt_ext import Translator
from onmt_ext.text.lines import read_lines

if __name__ == "__main__":
    Translator.load(sys.argv[1], precision="int8").translate(read_lines(sys.argv[2]))
