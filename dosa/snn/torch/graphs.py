"""Replaying a training step as a CUDA graph, which the host launches in one call."""

import warnings
from collections import Counter
from collections.abc import Callable
from functools import cache

import torch
from torch import Tensor

# Steps that run as they are, so that cuBLAS and the optimiser allocate outside the graph.
_WARM_UP_STEPS = 3


class StepGraphs:
    """A graph for each shape of the inputs: one for full batches, one for an epoch's last.

    The step must change tensors in place and read none back, and depend on nothing else that
    varies. It is passed with each call: holding it would make a reference cycle, and the garbage
    collector could then destroy an old graph during a capture, which CUDA forbids.
    """

    def __init__(self, device: torch.device) -> None:
        self._device = device
        self._n_calls: Counter[tuple] = Counter()
        self._graphs: dict[tuple, tuple[torch.cuda.CUDAGraph, list[Tensor]]] = {}

    def run(self, step: Callable[..., None], *inputs: Tensor) -> None:
        shapes = tuple(tensor.shape for tensor in inputs)
        self._n_calls[shapes] += 1
        with torch.cuda.device(self._device):
            if self._n_calls[shapes] <= _WARM_UP_STEPS:
                _warm_up(step, inputs)
                return
            if shapes not in self._graphs:
                self._graphs[shapes] = _capture(step, inputs)
            graph, slots = self._graphs[shapes]
            for slot, tensor in zip(slots, inputs, strict=True):
                slot.copy_(tensor)
            graph.replay()


def _warm_up(step: Callable[..., None], inputs: tuple[Tensor, ...]) -> None:
    main, side = torch.cuda.current_stream(), _side_stream(torch.cuda.current_device())
    side.wait_stream(main)
    with torch.cuda.stream(side), warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*capturable=True")  # Adam's advice to capture it
        step(*inputs)
    main.wait_stream(side)


def _capture(
    step: Callable[..., None], inputs: tuple[Tensor, ...]
) -> tuple[torch.cuda.CUDAGraph, list[Tensor]]:
    """Records the step without running it. A replay reads its inputs from the returned slots."""
    graph, slots = torch.cuda.CUDAGraph(), [tensor.clone() for tensor in inputs]
    stream = _side_stream(torch.cuda.current_device())
    with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
        step(*slots)
    return graph, slots


@cache
def _side_stream(gpu: int) -> torch.cuda.Stream:
    """One for all fits, since cuBLAS keeps a workspace for each stream that it has seen."""
    return torch.cuda.Stream(gpu)
