"""Which packages there are. The rest of the metadata is in pyproject.toml."""

from setuptools import find_packages, setup

setup(
    packages=[*find_packages(include=["onmt_ext*", "data_prep*"]), "onmt_ext.recipes"],
    package_dir={"onmt_ext.recipes": "recipes"},
)
