import numpy as np
import pytest
import torch
from scipy import sparse
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from dosa import CIFDMClassifier
from dosa.base import MultiLabelClassifier


class Border(TorchDispatchMode):
    """Lets the meta device stand in for a GPU: counts copies to and from it, and refuses a mix.

    Any other way to read a meta tensor, such as `item`, raises by itself.
    """

    uploads = downloads = 0

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if operation is torch.ops.aten._to_copy.default and "device" in kwargs:
            if args[0].is_meta and kwargs["device"].type == "cpu":
                self.downloads += 1
                return torch.ones(args[0].shape, dtype=args[0].dtype)
            self.uploads += not args[0].is_meta
        tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)]
        assert len({tensor.device for tensor in tensors if tensor.ndim}) < 2, "stray CPU tensor"
        return operation(*args, **kwargs)


def learn(tasks, **arguments):
    models = [CIFDMClassifier(random_state=seed, **arguments) for seed in range(2)]
    for X, Y in tasks:
        MultiLabelClassifier.fit_together(models, X, Y, afresh=False)
        models[0].merged_["bank_output.bias"][0] = 9  # confident, so that it trains itself
    return models


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_nothing_crosses_to_or_from_the_device_within_an_epoch(make_tasks, form):
    tasks = [(form(X), Y) for X, Y in make_tasks(4, labels=(2, 1))]
    with Border() as one_batch:
        learn(tasks, device="meta", n_epochs=1, batch_size=4)
    with Border() as two_batches:
        learn(tasks, device="meta", n_epochs=1, batch_size=2)
    assert two_batches.uploads == one_batch.uploads > 0
    assert two_batches.downloads == one_batch.downloads > 0


def test_the_border_catches_a_stray_tensor():
    with Border(), pytest.raises(AssertionError, match="stray"):
        torch.ones(1, 2, 2, device="meta") @ torch.ones(1, 2, 2)


def test_only_large_fits_are_expected_to_gain_from_a_gpu():
    model = CIFDMClassifier()
    assert not model.gains_from_gpu(4658, 440, 22, 5)  # the paper's largest set
    assert model.gains_from_gpu(10_000, 30_000, 20, 5)
    assert not model.gains_from_gpu(50, 30_000, 20, 1)  # over before a GPU has started


needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("other", ["cpu:0", pytest.param("cuda", marks=needs_cuda)])
def test_torch_trains_as_numpy_does(make_tasks, other, form):
    tasks = [(form(X * (X > 0.3)), Y) for X, Y in make_tasks(80)]
    on_cpu, on_gpu = (learn(tasks, device=device, n_epochs=3) for device in ("cpu", other))
    for expected, model in zip(on_cpu, on_gpu, strict=True):
        np.testing.assert_allclose(model.loss_curve_, expected.loss_curve_, rtol=1e-2)
        scores = [each.decision_function(tasks[0][0]) for each in (model, expected)]
        np.testing.assert_allclose(*scores, atol=0.03)
