"""DOSA+: a fixed layer of spiking neurons, and a read-out in closed form."""
