"""What the kernels take as arguments."""

from typing import NamedTuple

import numpy as np

from dosa._numerics.loss_switches import LossSwitches

SparseMatrix = tuple[np.ndarray, np.ndarray, np.ndarray]  # starts, columns, values


class Net(NamedTuple):
    """`parameters` holds each layer's weights (inputs, width) and bias, every w, the margins."""

    parameters: np.ndarray
    layers: np.ndarray  # a row for each: inputs, width, start. The last is the head.
    ones: np.ndarray  # one for each step
    pooling: np.ndarray  # each step's share in a pooled readout
    n_hidden: int
    rates_at: int
    margins_at: int
    n_labels: int
    n_steps: int
    row_multiple: int  # so many rows of any layer are whole vectors
    retention: float
    dual: bool
    spiking: bool
    poisson: bool
    pooled: bool
    listed: bool  # the inputs go through the first layer as a sparse matrix
    dropout: float
    input_dropout: float


class Work(NamedTuple):
    """Scratch space for one thread's share of a batch. A sample is a row at one step."""

    row: np.ndarray
    draws: np.ndarray
    levels: np.ndarray
    spikes: np.ndarray  # a byte for each sample and level
    inputs: np.ndarray  # of the direct encoder, a row each
    listed_inputs: SparseMatrix
    listed_activity: SparseMatrix
    by_column: SparseMatrix  # the transpose of either
    codes: np.ndarray
    tables: np.ndarray
    sums: np.ndarray
    potentials: np.ndarray  # (hidden layers, samples × width), as is `activity`
    activity: np.ndarray
    fired: np.ndarray  # the latest layer's activity, in bytes
    masks: np.ndarray  # of the dropout, (hidden layers, rows × width)
    pooled: np.ndarray
    head_currents: np.ndarray
    scratch: np.ndarray
    transposed: np.ndarray
    no_bias: np.ndarray
    outputs: np.ndarray  # (y⁺ and y⁻, rows, labels), as are the loss's `d_outputs`
    d_outputs: np.ndarray
    gradient: np.ndarray


class LossArrays(NamedTuple):
    """The defaults, here and below, stand in where a stage is not run."""

    switches: LossSwitches = LossSwitches()
    targets: np.ndarray = np.empty((0, 0), np.float32)
    weights: np.ndarray = np.empty((0, 0), np.float32)
    row_weights: np.ndarray = np.empty(0, np.float32)
    has_soft_targets: bool = False
    curves: np.ndarray = np.empty((0, 0))  # a row for each epoch of a call: its loss, the margins


class OptimizerState(NamedTuple):
    """The first five arrays are laid out like `Net.parameters`."""

    adam: bool = False
    weight_decay: float = 0.0
    roles: np.ndarray = np.empty(0, np.float32)
    means: np.ndarray = np.empty(0, np.float32)
    squares: np.ndarray = np.empty(0, np.float32)
    strengths: np.ndarray = np.empty(0, np.float32)  # of the penalty; empty without one
    anchors: np.ndarray = np.empty(0, np.float32)
    steps: np.ndarray = np.empty(0, np.int64)  # in all, and since all features were up to date
    reached: np.ndarray = np.empty(0, np.int64)  # the last of the latter that each feature took
    missed: np.ndarray = np.empty((0, 0))
