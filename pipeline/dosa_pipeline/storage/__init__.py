"""Splits, fits and results on disk, and their format versions."""
