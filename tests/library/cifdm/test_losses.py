import pytest
import torch

from dosa.cifdm.losses import asymmetric, correlation, distillation, pairing

WORKED = [
    ([[0.8, 0.3, 0.6]], [[1.0, 0, 0]], [0.170959, 0.712631, 21.378921, 0.223144]),
    ([[0.2, 0.7], [0.9, 0.4]], [[0.0, 0], [1, 1]], [0.369030, 1.133518, 16.748419, 1.021651]),
    ([[0.7, 0.2, 0.6]], [[0.9, 0.1, 1]], [0.268650, 0.623807, 17.816672, 0.664363]),
]


@pytest.mark.parametrize(("p", "y", "expected"), WORKED)
def test_worked_values(p, y, expected):
    p, y = torch.tensor(p), torch.tensor(y)
    values = [
        asymmetric(p, y),
        correlation(p, *pairing(y, 1)),
        correlation(p, *pairing(y, 30)),
        distillation(p, y),
    ]
    assert [value.item() for value in values] == pytest.approx(expected, abs=1e-5)


def test_gradients_stay_finite_on_saturated_outputs_and_uniform_rows():
    p = torch.tensor([[0.0, 1.0], [0.0, 1.0]], requires_grad=True)
    y = torch.tensor([[0.0, 0.0], [1.0, 1.0]], requires_grad=True)
    (asymmetric(p, y) + correlation(p, *pairing(y, 30)) + distillation(p, y)).backward()
    assert p.grad.isfinite().all() and y.grad.isfinite().all()
