"""What a GPU needs of the torch engine's step, shown on a CPU."""

from contextlib import nullcontext
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from scipy import sparse, stats
from spikingjelly.activation_based import surrogate
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from dosa.snn.torch import graphs
from dosa.snn.torch.draws import KeyedWords
from dosa.snn.torch.trainer import TorchTrainer

WAITS_FOR_THE_DEVICE = ("_local_scalar_dense", "nonzero", "masked_select", "equal", "lift_fresh")


class Launches(TorchDispatchMode):
    """Lists the operations that compute. Views and allocations launch nothing."""

    def __init__(self):
        super().__init__()
        self.names = []

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        name = operation.overloadpacket.__name__
        is_free = operation.is_view or name == "_unsafe_view" or "empty" in name
        if operation.namespace == "aten" and not is_free:
            self.names.append(name)
        return operation(*args, **kwargs or {})


def launches_of_a_step(settings, rows, starts):
    trainer, n_seeds = TorchTrainer(settings, rows, starts), len(starts)
    batch = torch.arange(13).repeat(n_seeds, 1), torch.tensor(1e-3)
    trainer.step(*batch)  # the first also makes the optimiser's state
    with Launches() as launches:
        trainer.step(*batch)
    return launches.names


@pytest.mark.parametrize("loss", ["mm", "fmm", "fmm_grad", "fmm_balanced"])
def test_the_papers_largest_network_takes_at_most_300_operations_for_any_seeds(job, loss):
    counts = [
        len(launches_of_a_step(*job(n_layers=5, n_steps=10, loss=loss, n_seeds=n_seeds)))
        for n_seeds in (1, 5, 40)
    ]
    print(f"{loss}: {counts} operations for 1, 5 and 40 seeds")
    assert 100 < counts[0] <= counts[1] == counts[2] <= 300


def test_spikingjellys_modules_take_several_times_as_many(job):
    count = len(launches_of_a_step(*job(n_layers=5, surrogate=surrogate.Sigmoid())))
    print(f"SpikingJelly modules: {count} operations")
    assert count > 900


class RecordedGraph(TorchDispatchMode):
    """Behaves as a CUDA graph does: a capture changes nothing, and a replay repeats the same
    operations on the same memory, with the same Python numbers."""

    n_replays = 0

    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        assert operation.overloadpacket.__name__ not in WAITS_FOR_THE_DEVICE
        if torch.Tag.inplace_view not in operation.tags and operation._schema.is_mutable:
            self.calls.append((operation, *self._memory((args, kwargs)), None))
            return kwargs.get("out", args[0]) if operation._schema.returns else None
        result = operation(*args, **kwargs)
        if operation.namespace == "aten" and not (
            operation.is_view or operation._schema.is_mutable
        ):
            self.calls.append((operation, *self._memory((args, kwargs, result))))
        return result

    @staticmethod
    def _memory(tree):
        return torch.utils._pytree.tree_map_only(torch.Tensor, torch.Tensor.detach, tree)

    @torch.no_grad()
    def replay(self):
        RecordedGraph.n_replays += 1
        for operation, args, kwargs, results in self.calls:
            new = operation(*args, **kwargs)
            if results is not None:
                for slot, value in zip(tree_leaves(results), tree_leaves(new), strict=True):
                    slot.copy_(value)


@pytest.fixture
def recorded_graphs(monkeypatch):
    stream = SimpleNamespace(wait_stream=lambda other: None)
    cuda = SimpleNamespace(
        CUDAGraph=RecordedGraph,
        graph=lambda graph, stream, capture_error_mode: graph,
        device=nullcontext,
        stream=nullcontext,
        current_device=lambda: 0,
        current_stream=lambda: stream,
    )
    monkeypatch.setattr(graphs, "torch", SimpleNamespace(cuda=cuda))
    monkeypatch.setattr(graphs, "_side_stream", lambda gpu: stream)
    monkeypatch.setattr(RecordedGraph, "n_replays", 0)
    return graphs.StepGraphs(torch.device("cpu"))


@pytest.mark.parametrize(
    ("arguments", "frozen"),
    [
        ({"dropout": 0.2, "input_dropout": 0.1, "weight_decay": 1, "loss": "fmm_balanced"}, {}),
        ({"optimizer": "sgd", "X": sparse.eye_array(13, format="csr"), "neuron": "lif"}, {}),
        ({"encoder": "direct", "readout": "last"}, {"freeze_old": True, "n_old": 2}),
    ],
)
def test_replayed_steps_train_exactly_as_plain_ones(job, recorded_graphs, arguments, frozen):
    settings, rows, starts = job(n_layers=2, n_steps=3, n_seeds=2, batch_size=5, **arguments)
    starts = [replace(start, **frozen) for start in starts]
    plain, graphed = (TorchTrainer(settings, rows, starts) for _ in range(2))
    graphed._graphs, rng = recorded_graphs, np.random.default_rng(0)
    for _ in range(5):
        epoch = np.array([[rng.permutation(13) for _ in starts]]), rng.random((1, 3)) / 100
        assert graphed.run(*epoch) == plain.run(*epoch)
        label_weights = list(rng.random((2, 3, 5), np.float32))
        for trainer in (plain, graphed):
            trainer.set_label_weights(label_weights)
    assert RecordedGraph.n_replays == (10 - 3) + (5 - 3)  # full and short batches, less warm-up
    np.testing.assert_equal(graphed.weights(), plain.weights())
    np.testing.assert_equal(graphed.loss_states(), plain.loss_states())


def test_the_general_path_trains_as_the_stacked_one(job):
    settings, rows, starts = job(batch_size=5, dropout=0.2, input_dropout=0.1, weight_decay=1)
    stacked = TorchTrainer(settings, rows, starts)
    general = TorchTrainer(replace(settings, surrogate=surrogate.Sigmoid()), rows, starts)
    epoch = np.arange(13)[None, None], np.full((1, 3), 1e-3)
    assert stacked.run(*epoch)[0] == pytest.approx(general.run(*epoch)[0], rel=1e-5)
    for name, array in general.weights()[0].items():
        np.testing.assert_allclose(stacked.weights()[0][name], array, atol=1e-5, err_msg=name)


def test_draws_are_uniform_and_unrelated_across_words_calls_and_keys():
    words = KeyedWords(torch.tensor([0, 1]))
    draws = torch.cat([words(20_000), words(20_000)]).view(torch.int16).view(4, -1, 4)
    streams = draws.mT.flatten(0, 1).numpy() / 2**16 + 0.5
    assert min(stats.kstest(stream, "uniform").pvalue for stream in streams) > 1e-4
    correlations = np.corrcoef(np.vstack([streams[:, 1:], streams[:, :-1]])) - np.eye(32)
    assert np.abs(correlations).max() < 4.5 / 20_000**0.5
