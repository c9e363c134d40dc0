"""The one kernel that Python calls, so that everything is compiled once."""

import numpy as np

from dosa._numerics.jit import kernel
from dosa._numerics.rows import ScaledRows
from dosa.snn.fused.kernels.lanes import OPTIONS
from dosa.snn.fused.kernels.losses import loss_gradient
from dosa.snn.fused.kernels.network import backward, forward
from dosa.snn.fused.kernels.optimizer import catch_up, update
from dosa.snn.fused.kernels.structures import LossArrays, Net, OptimizerState, Work

# Stages of a batch. FINISH leaves no feature's weights behind after the last batch.
CATCH_UP, FORWARD, LOSS, BACKWARD, UPDATE, FINISH = (2**bit for bit in range(6))
TRAIN = CATCH_UP | FORWARD | LOSS | BACKWARD | UPDATE | FINISH


@kernel(**OPTIONS)
def run(
    net: Net,
    rows: ScaledRows,
    loss: LossArrays,
    optimizer: OptimizerState,
    batch_size: int,
    stages: int,
    work: Work,
    order: np.ndarray,
    keys: np.ndarray,
    rates: np.ndarray,
) -> float:
    """Take the rows in `order` through some stages, a batch for each rate; sum their loss."""
    value = 0.0
    for batch in range(len(rates)):
        start = batch * batch_size
        indices = order[start : start + batch_size]
        if stages & CATCH_UP:
            catch_up(net, optimizer, rows, indices)
        if stages & FORWARD:
            forward(net, work, rows, indices, keys[start : start + batch_size])
        if stages & LOSS:
            value += loss_gradient(net, work, loss, indices)
        if stages & BACKWARD:
            backward(net, work, len(indices))
        if stages & UPDATE:
            is_last = stages & FINISH > 0 and batch == len(rates) - 1
            update(net, work, optimizer, rates[batch], len(indices), is_last)
    return value
