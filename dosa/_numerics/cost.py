"""From operation counts to an energy estimate.

An estimator's ``count_operations(X)`` gives, for the average row of `X`:

- ``parameters``: numbers that the fitted model stores
- ``spikes``: spikes of all neurons, the encoder's included
- ``accumulates``: additions, such as one weight added for one spike
- ``multiply_accumulates``: products of a weight and a real value that is not 0
- ``dense_operations``: both kinds, had no zero been skipped
"""

from collections.abc import Mapping

# Picojoules for 32-bit numbers at 45 nm: the defaults of SpikingJelly's simple energy model.
ACCUMULATE_PJ = 0.9
MULTIPLY_ACCUMULATE_PJ = 4.6
READ_PJ = 4 * 24.96


def energy_pj(counts: Mapping[str, float], *, memory: bool = False) -> float:
    """Estimated picojoules a row. With `memory`, each operation also reads one stored number.

    >>> counts = {"accumulates": 10, "multiply_accumulates": 10}
    >>> round(energy_pj(counts)), round(energy_pj(counts, memory=True))
    (55, 2052)
    """
    sums, products = counts["accumulates"], counts["multiply_accumulates"]
    traffic = READ_PJ * (sums + products) if memory else 0
    return ACCUMULATE_PJ * sums + MULTIPLY_ACCUMULATE_PJ * products + traffic
