"""Compiled code. It allocates nothing and checks no bounds: `buffers` sizes every array."""
