"""Protocols of continual learning, and one file for each strategy."""
