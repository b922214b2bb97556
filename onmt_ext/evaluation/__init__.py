"""Scoring Chinese translations. Imports neither torch nor onmt."""
