"""Fitted models on disk: saved models, and export to NIR."""
