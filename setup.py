"""A shim for tools that look for setup.py. The metadata is in pyproject.toml."""

from setuptools import setup

setup()
