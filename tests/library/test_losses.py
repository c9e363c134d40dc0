import math

import numpy as np
import pytest
import torch

from dosa._numerics.loss_switches import LOSSES, label_weights
from dosa._utils.errors import InputError
from dosa.losses import MarginLoss, get_loss

TARGETS = torch.tensor([[1.0, -1.0]])
POSITIVE, NEGATIVE = torch.tensor([[0.5, 0.2]]), torch.tensor([[0.1, -0.3]])


def evaluate(name, positive=POSITIVE, negative=NEGATIVE, targets=TARGETS):
    """The value, the gradient in the confidence, and the module."""
    loss = get_loss(name)
    loss.start_task(targets > 0)
    positive = positive.clone().requires_grad_()
    value = loss(positive, negative, targets)
    value.backward()
    return value.item(), (positive.grad * targets)[0].tolist(), loss


FACTORS = math.exp(0.6) + math.exp(1.5)


@pytest.mark.parametrize(
    ("name", "value", "gradients", "trains_margin"),
    [
        ("mm", 2.61, [-1.2, -3], False),
        ("mm_trained", 2.61, [-1.2, -3], True),
        ("fmm", 10.739763, [-2.186543, -13.445067], True),
        ("fmm_fixed", 10.739763, [-2.186543, -13.445067], False),
        ("fmm_grad", 10.739763, [-2.842505, -23.528868], True),
        ("mm_exp", math.exp(2.61), [-1.2 * math.exp(2.61), -3 * math.exp(2.61)], False),
        ("fmm_row", FACTORS * 2.61, [-1.2 * FACTORS, -3 * FACTORS], True),
    ],
)
def test_margin_losses_match_a_worked_example(name, value, gradients, trains_margin):
    found, found_gradients, loss = evaluate(name)
    assert found == pytest.approx(value, rel=1e-6)
    assert found_gradients == pytest.approx(gradients, rel=1e-6)
    if trains_margin:
        assert (-loss.margins.grad).tolist() == pytest.approx(gradients, rel=1e-6)
    else:
        assert loss.margins.grad is None


def test_cross_entropies_match_torch():
    probability, truth = (2 + POSITIVE - NEGATIVE) / 4, (TARGETS > 0).float()
    terms = torch.nn.functional.binary_cross_entropy(probability, truth, reduction="none")
    assert evaluate("bce")[0] == pytest.approx(terms.sum().item(), rel=1e-3)
    focal = (terms * (truth - probability) ** 2).sum().item()
    assert evaluate("focal")[0] == pytest.approx(focal, rel=1e-3)


def test_the_asymmetric_loss_matches_a_worked_example():
    """The positive cell has p = 0.6, and the negative one p = 0.625, so q = 0.575."""
    expected = -math.log(0.6) - 0.575**4 * math.log(1 - 0.575)
    assert evaluate("asl")[0] == pytest.approx(expected, rel=1e-3)


def test_the_printed_loss_stays_finite_and_keeps_a_gradient_with_many_labels():
    ones = torch.ones(1, 200)
    value, gradients, _ = evaluate("mm_exp", -ones, ones, ones)
    assert math.isfinite(value)
    assert -1e18 < gradients[0] < 0


def test_the_importance_factor_has_a_floor():
    loss = MarginLoss(initial_margin=-10.0)
    loss.start_task(torch.ones(1, 1))
    assert loss(torch.zeros(1, 1), torch.zeros(1, 1), torch.ones(1, 1)).item() == pytest.approx(0.1)


@pytest.mark.parametrize("name", ["mm", "fmm", "mm_exp", "fmm_row", "bce", "focal"])
def test_an_unknown_cell_counts_for_nothing(name):
    alone = evaluate(name, POSITIVE[:, :1], NEGATIVE[:, :1], TARGETS[:, :1])[0]
    assert evaluate(name, targets=torch.tensor([[1.0, 0.0]]))[0] == pytest.approx(alone)


def test_a_soft_target_is_met_where_the_output_equals_it():
    soft = POSITIVE - NEGATIVE
    assert evaluate("mm", targets=soft)[1] == pytest.approx([0, 0], abs=1e-6)


def test_collapse_is_a_resting_point_of_fmm_but_not_of_the_balanced_loss():
    zeros = torch.zeros(1, 2)
    for balanced in (False, True):
        loss = MarginLoss(balanced=balanced, initial_margin=0.0)
        loss.start_task(TARGETS > 0)
        loss(zeros, zeros, TARGETS).backward()
        assert (loss.margins.grad < 0).tolist() == [balanced, balanced]


def test_label_weights_follow_the_counts():
    targets = np.array([[1] + [-1] * 7 + [0] * 5]).T  # a smoothed share of 2 / 10
    assert label_weights(LOSSES["bce_weighted"], targets).ravel() == pytest.approx([2.5, 0.625, 0])
    positive, negative, reward = label_weights(LOSSES["fmm_balanced"], targets).ravel()
    assert [positive / negative, 0.2 * positive + 0.8 * negative] == pytest.approx([5, 1])
    assert reward == pytest.approx(5**0.5)
    positive, negative, _ = label_weights(LOSSES["fmm_online"], targets, np.array([0.8])).ravel()
    assert negative / (positive + negative) == pytest.approx(0.4)


def test_growing_keeps_the_old_margins():
    loss = MarginLoss()
    loss.start_task(torch.ones(1, 1))
    loss.margins.data.fill_(0.25)
    loss.start_task(torch.ones(1, 3))
    assert loss.margins.tolist() == [0.25, 1, 1]


def test_misuse_is_named():
    with pytest.raises(InputError, match="Did you mean 'fmm'"):
        get_loss("fm")
    with pytest.raises(InputError, match="start_task"):
        MarginLoss()(POSITIVE, NEGATIVE, TARGETS)
