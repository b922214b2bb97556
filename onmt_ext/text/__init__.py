"""Lines, tokens, radicals and pinyin. Imports neither torch nor onmt."""
