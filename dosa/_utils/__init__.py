"""Plumbing that knows no method: errors, checks, files and imports."""
