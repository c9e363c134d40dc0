"""Runs grouped for comparison, their intervals, and tests."""
