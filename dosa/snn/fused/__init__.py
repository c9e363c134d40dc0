"""The fused engine: encoding, forward, backward and optimiser as numba kernels. No torch."""
