"""DOSA for data with time in it: recurrent, adaptive neurons, and their kernel."""
