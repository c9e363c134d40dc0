"""Losses on the two output layers.

A loss is ``loss(positive, negative, targets) -> scalar``, summed over (rows, labels) tensors.
A target is +1 or -1. In a continual learner it may also be 0, for an unknown cell, or lie
between, for a soft label: that counts as +1 with the probability (1 + target) / 2.

A loss with state is a torch module. Its optional ``start_task(Y)`` is called before each task
with the 0/1 targets of all labels so far, NaN where unknown.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from dosa._numerics.loss_switches import LOSSES, LossSwitches, label_weights, probability
from dosa._utils.errors import InputError, suggest

__all__ = ["CrossEntropyLoss", "MarginLoss", "get_loss"]


class _LabelLoss(nn.Module):
    """Axes before the rows are kept, so that the torch engine can serve all seeds at once."""

    label_weights: Tensor

    def __init__(self, switches: LossSwitches) -> None:
        super().__init__()
        self.switches = switches
        self.register_buffer("label_weights", torch.ones(3, 0), persistent=False)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Earlier releases had another name for the switches."""
        super().__setstate__({"switches" if k == "recipe" else k: v for k, v in state.items()})

    def forward(self, positive: Tensor, negative: Tensor, targets: Tensor) -> Tensor:
        return self.row_losses(positive, negative, targets).sum(dim=-1)

    def row_losses(self, positive: Tensor, negative: Tensor, targets: Tensor) -> Tensor:
        raise NotImplementedError

    def start_task(self, Y: Tensor) -> None:
        """Size the loss for the labels of `Y`, and read their counts."""
        targets = (2 * Y.float() - 1).nan_to_num().cpu().numpy()
        weights = torch.from_numpy(label_weights(self.switches, targets))
        self.label_weights = weights.to(self.label_weights.device)

    def _sides(self, positive: Tensor, negative: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
        """Confidence and weight of each cell as a +1 and as a -1: (2, rows, labels)."""
        if self.label_weights.shape[-1] != targets.shape[-1]:
            raise InputError("This loss needs start_task(Y) before it meets new labels.")
        difference = positive - negative
        weight = self.label_weights[0] * (targets > 0) + self.label_weights[1] * (targets < 0)
        shares = torch.stack([1 + targets, 1 - targets]) / 2
        return torch.stack([difference, -difference]), weight * shares


class MarginLoss(_LabelLoss):
    """Squared distance of the confidence ζ = y · (y⁺ − y⁻) from a margin b for each label.

    Parameters
    ----------
    importance : bool, default=True
        Multiply each square by max(exp(b − ζ), 0.001).
    trained_margin : bool, default=True
        Train b with the weights.
    stop_gradient : bool, default=True
        Let no gradient through the importance factor.
    per_row : bool, default=False
        Multiply a row's summed factors with its summed squares.
    exponential : bool, default=False
        Take exp of a row's sum, continued as a straight line from 30 on.
    balanced : bool, default=False
        With π a label's share of rows, weigh its positive cells 1 / π times its negative ones,
        and subtract b / √π for each cell, so that a trained margin cannot collapse.
    initial_margin : float, default=1.0

    Examples
    --------
    >>> loss, targets = MarginLoss(), torch.tensor([[1.0, -1.0]])
    >>> loss.start_task(targets > 0)
    >>> round(loss(torch.tensor([[0.5, 0.2]]), torch.tensor([[0.1, -0.3]]), targets).item(), 4)
    10.7398
    """

    def __init__(
        self,
        *,
        importance: bool = True,
        trained_margin: bool = True,
        stop_gradient: bool = True,
        per_row: bool = False,
        exponential: bool = False,
        balanced: bool = False,
        initial_margin: float = 1.0,
    ) -> None:
        super().__init__(
            LossSwitches(importance, trained_margin, stop_gradient, per_row, exponential, balanced)
        )
        self.initial_margin = initial_margin
        self.margins = nn.Parameter(torch.empty(0), requires_grad=trained_margin)

    def start_task(self, Y: Tensor) -> None:
        """Keep the margins so far, and add one for each new label of `Y`."""
        super().start_task(Y)
        old = self.margins.detach()[: Y.shape[1]]
        margins = torch.cat([old, old.new_full((Y.shape[1] - len(old),), self.initial_margin)])
        self.margins = nn.Parameter(margins, requires_grad=self.switches.trained_margin)

    def row_losses(self, positive: Tensor, negative: Tensor, targets: Tensor) -> Tensor:
        switches = self.switches
        confidence, weight = self._sides(positive, negative, targets)
        gap = confidence - self.margins
        terms = weight * gap.square()
        if switches.importance:
            factor = (-gap).exp().clamp(min=switches.factor_floor)
            if switches.stop_gradient:
                factor = factor.detach()
            if switches.per_row:
                factor = (weight * factor).sum(dim=(0, -1), keepdim=True)
            terms = factor * terms
        rows = terms.sum(dim=(0, -1))
        if switches.exponential:
            capped = rows.clamp(max=switches.largest_exponent)
            rows = capped.exp() * (1 + (rows - capped))
        if switches.balanced:
            rows = rows - (self.label_weights[2] * self.margins * (targets != 0)).sum(dim=-1)
        return rows


class CrossEntropyLoss(_LabelLoss):
    """Binary cross-entropy of the probability (2 + y⁺ − y⁻) / 4, kept 0.0001 from 0 and 1.

    Parameters
    ----------
    balanced : bool, default=False
        Give each label's positive and negative cells the same weight in all.
    focal : bool, default=False
        Multiply each term by the squared probability of the wrong class.
    asymmetric : bool, default=False
        The asymmetric loss of Ridnik et al. (2021), with γ⁺ = 0, γ⁻ = 4 and m = 0.05: a negative
        cell's term is −q⁴ log(1 − q), where q = max(p − m, 0).
    """

    def __init__(
        self, *, balanced: bool = False, focal: bool = False, asymmetric: bool = False
    ) -> None:
        if focal and asymmetric:
            raise InputError("The asymmetric loss has a focus of its own. Leave out focal=True.")
        super().__init__(
            LossSwitches(focal, balanced=balanced, cross_entropy=True, asymmetric=asymmetric)
        )

    def row_losses(self, positive: Tensor, negative: Tensor, targets: Tensor) -> Tensor:
        confidence, weight = self._sides(positive, negative, targets)
        right = probability(confidence)
        if self.switches.importance:
            weight = weight * (1 - right).square()
        if self.switches.asymmetric:
            q = (1 - right[1] - self.switches.probability_margin).clamp(min=0)
            right, weight = (
                torch.stack([right[0], 1 - q]),
                torch.stack([weight[0], weight[1] * q**4]),
            )
        return -(weight * right.log()).sum(dim=(0, -1))


def get_loss(name: str) -> Callable[[Tensor, Tensor, Tensor], Tensor]:
    """A new module for a built-in loss.

    Parameters
    ----------
    name : str
        Such as "fmm"; docs/method.md lists them.

    Returns
    -------
    MarginLoss or CrossEntropyLoss
        After ``start_task(Y)``, it maps y⁺, y⁻ and targets, each (rows, labels), to a scalar.
    """
    if name not in LOSSES:
        raise InputError(f"There is no built-in loss {name!r}. {suggest(name, LOSSES)}")
    switches = LOSSES[name]
    if switches.cross_entropy:
        return CrossEntropyLoss(
            balanced=switches.balanced, focal=switches.importance, asymmetric=switches.asymmetric
        )
    return MarginLoss(
        importance=switches.importance,
        trained_margin=switches.trained_margin,
        stop_gradient=switches.stop_gradient,
        per_row=switches.per_row,
        exponential=switches.exponential,
        balanced=switches.balanced,
    )
