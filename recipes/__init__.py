"""Installed as `onmt_ext.recipes`, from which `onmt_recipes` copies these files."""
