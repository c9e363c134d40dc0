"""The one kernel that Python calls, so that everything is compiled once."""

import numpy as np

from dosa._numerics.jit import kernel
from dosa._numerics.lanes import OPTIONS
from dosa._numerics.rows import ScaledRows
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
    """Take the rows in `order` through some stages, a batch for each rate; sum their loss.

    TRAIN takes whole epochs, one after another, and puts their losses in `loss.curves` instead.
    """
    n_rows = min(len(order), len(loss.targets)) if stages == TRAIN else len(order)
    value, start, epoch = 0.0, 0, 0
    for rate in rates:
        epoch_end = (epoch + 1) * n_rows
        end = min(start + batch_size, epoch_end)
        indices = order[start:end]
        if stages & CATCH_UP:
            catch_up(net, optimizer, rows, indices)
        if stages & FORWARD:
            forward(net, work, rows, indices, keys[start:end])
        if stages & LOSS:
            value += loss_gradient(net, work, loss, indices)
        if stages & BACKWARD:
            backward(net, work, len(indices))
        if stages & UPDATE:
            is_last = stages & FINISH > 0 and end == epoch_end
            update(net, work, optimizer, rate, len(indices), is_last)
        if stages == TRAIN and end == epoch_end:
            loss.curves[epoch, 0] = value
            for label in range(net.n_labels):
                loss.curves[epoch, 1 + label] = net.parameters[net.margins_at + label]
            value, epoch = 0.0, epoch + 1
        start = end
    return value
