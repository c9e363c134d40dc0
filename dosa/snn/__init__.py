"""DOSA and SEA: one spiking network, and the two engines that train it."""
