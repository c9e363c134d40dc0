import numpy as np
import pytest
import torch
from scipy import sparse

from dosa import DOSAClassifier, SEAClassifier
from dosa._numerics.epochs import learning_rates
from dosa._utils.errors import InputError
from dosa.base import MultiLabelClassifier
from dosa.losses import MarginLoss
from dosa.snn.torch import trainer

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


@pytest.fixture
def on_meta(monkeypatch):
    """Runs an epoch on tensors without data. Reading one back raises, and so does a CPU tensor."""
    optimizer = torch.optim.SGD([torch.zeros(1)])  # the fused ones refuse the meta device
    monkeypatch.setattr(torch.optim, "Adam", lambda *arguments, **keywords: optimizer)

    def run(settings, rows, starts):
        orders = np.tile(np.arange(rows.n_rows), (len(starts), 1))
        rates = learning_rates(settings.training, rows.n_rows, 0)
        return trainer.TorchTrainer(settings, rows, starts).queue_epoch(orders, rates)

    return run


@pytest.mark.parametrize(
    "arguments",
    [
        {"n_seeds": 1},
        {"n_seeds": 3, "dropout": 0.2, "input_dropout": 0.2, "weight_decay": 1},
        {"n_seeds": 1, "loss": MarginLoss(), "dropout": 0.2},
        {"n_seeds": 2, "loss": "mm_exp", "output_leak": 0.5},
        {"n_seeds": 2, "loss": "fmm_balanced", "neuron": "relu", "encoder": "direct"},
        {"n_seeds": 2, "loss": "bce_weighted", "X": sparse.eye_array(9, format="csr")},
    ],
)
def test_an_epoch_stays_on_its_device_and_never_waits_for_it(job, on_meta, arguments):
    totals = on_meta(*job(device="meta", batch_size=8, **arguments))
    assert (totals.device.type, totals.shape) == ("meta", (arguments["n_seeds"],))


@pytest.mark.parametrize(
    "stray_loss",
    [
        lambda positive, negative, targets: (positive * torch.ones(5)).sum(),
        lambda positive, negative, targets: positive.sum() * negative.sum().item(),
    ],
)
def test_that_check_catches_a_cpu_tensor_and_a_read(job, on_meta, stray_loss):
    with pytest.raises(RuntimeError, match="meta"):
        on_meta(*job(device="meta", loss=stray_loss))


@pytest.mark.parametrize("device", ["gpu", "cuda:99", "mps"])
def test_a_device_that_is_not_there_is_named(device):
    with pytest.raises(InputError, match=device):
        DOSAClassifier(device=device).fit([[0], [1]], [[0], [1]])


class Placed(torch.nn.Linear):
    """Stands in for a layer on a GPU: it refuses CPU rows until it is moved."""

    is_on_gpu = True

    def _apply(self, *arguments):  # every way of moving a module ends here
        self.is_on_gpu = False
        return super()._apply(*arguments)

    def forward(self, x):
        assert not self.is_on_gpu, "Expected all tensors to be on the same device"
        return super().forward(x)


def test_a_backbone_on_another_device_is_copied_and_moved():
    backbone, X = Placed(2, 3), np.eye(2)
    assert SEAClassifier(backbone=backbone, n_epochs=1).fit(X, X).predict(X).shape == (2, 2)
    assert backbone.is_on_gpu


def test_tritons_want_of_a_compiler_is_explained():
    class Uncompiled(torch.nn.Linear):
        def forward(self, x):
            if self.training:
                raise RuntimeError("Failed to find C compiler. Please specify via CC.")
            return super().forward(x)

    with pytest.raises(InputError, match=r"Triton.*Install gcc"):
        SEAClassifier(backbone=Uncompiled(2, 3)).fit(np.eye(2), np.eye(2))


def test_a_missing_gpu_names_the_driver_that_torch_needs():
    with pytest.raises(InputError, match=f"driver.*CUDA {torch.version.cuda}"):
        DOSAClassifier(device="cuda:99").fit([[0], [1]], [[0], [1]])


@needs_cuda
def test_a_backbone_may_be_on_the_gpu_already():
    model = SEAClassifier(backbone=torch.nn.Linear(2, 3).cuda(), device="cuda", n_epochs=1)
    assert model.fit(np.eye(2), np.eye(2)).predict(np.eye(2)).shape == (2, 2)


def test_only_large_fits_are_expected_to_gain_from_a_gpu():
    assert not DOSAClassifier(n_layers=5).gains_from_gpu(4658, 440, 22, 5)  # the paper's largest
    wide = DOSAClassifier(n_neurons=512)
    assert wide.gains_from_gpu(4658, 440, 22, 5)
    assert not wide.set_params(n_epochs=1).gains_from_gpu(100, 440, 22, 5)
    assert SEAClassifier(backbone=torch.nn.Identity()).gains_from_gpu(100, 4, 2, 1)


@needs_cuda
@pytest.mark.parametrize("n_seeds", [1, 3])
def test_cuda_trains_as_the_cpu_does(n_seeds):
    rng = np.random.default_rng(0)
    X, Y = rng.random((70, 12)), rng.random((70, 4)) < 0.3
    curves = []
    for device in ("cpu", "cuda"):
        models = [
            SEAClassifier(n_layers=2, n_epochs=6, engine="torch", device=device, random_state=seed)
            for seed in range(n_seeds)
        ]
        for labels in (Y[:, :2], Y[:, 2:]):
            MultiLabelClassifier.fit_together(models, X, labels, afresh=False)
        curves.append([model.loss_curve_ for model in models])
    np.testing.assert_allclose(*curves, rtol=1e-2)


@needs_cuda
def test_cuda_learns_from_random_spikes():
    X = np.random.default_rng(0).random((400, 4))
    model = DOSAClassifier(n_layers=1, loss="mm", device="cuda", random_state=0)
    assert model.fit(X, X[:, :2] > 0.5).score(X, X[:, :2] > 0.5) > 0.75
