"""The compiled parts of DOSA+. Spikes are bits, 64 to a pack."""
