"""Where params.yaml keeps the studies that repeat the paper, or go beyond it."""

import re
from typing import Any

from dosa.datasets.catalogue import catalogue
from dosa_pipeline.report.paper.printed import PAPER, printed_with
from dosa_pipeline.report.stats.arms import Arm, counterpart
from dosa_pipeline.report.stats.comparisons import Comparison, pooled

# (protocol, whether on all labels, a method that they run): the studies
_STUDIES = {
    ("plain", False, "dosa"): ("mll", "printed_loss", "choices", "outputs"),
    ("plain", True, "dosa"): ("all_labels",),
    ("plain", True, "plus"): ("all_labels",),
    ("continual", False, "sea"): ("cmll", "forgetting", "label_order", "more_tasks", "future_work"),
    ("continual", False, "plus"): ("forgetting",),
}


class PaperStudies:
    """A study counts if it is what its name says, so a user's of the same name is left alone."""

    def __init__(self, comparisons: list[Comparison], missing: list[str]) -> None:
        self.missing, self._everything = missing, comparisons
        self._own = list(filter(is_ours, comparisons))

    def __call__(self, study: str, order: str | None = None) -> Comparison:
        """The comparison of that name, which is empty if it was not run."""
        found = (each for each in self.orders(study) if each.order == order)
        return next(found, None) or Comparison(study, order, [])

    def orders(self, study: str) -> list[Comparison]:
        return [each for each in self._own if each.study == study]

    def ablations(self, start: str) -> list[Comparison]:
        """The studies called START_ablation or START_..._ablation, on the catalogue's data."""
        return [
            each
            for each in self._everything
            if re.fullmatch(rf"{start}_(\w+_)?ablation", each.study)
            and set(each.datasets) <= catalogue().keys()
        ]

    def with_rivals(self, comparison: Comparison) -> Comparison:
        """With all that ran under the same conditions, in anyone's study."""
        return pooled(comparison, self._everything) if comparison.runs else comparison

    def rivals(self, comparison: Comparison) -> list[Arm]:
        """Its own ranked arms, and from other studies the best variant of each method.

        An ablation's weaker points would only swell the count of the beaten.
        """
        own = comparison.datasets
        arms = [arm for arm in self.with_rivals(comparison).arms if arm.is_ranked]

        def strength(arm: Arm) -> tuple[int, float]:
            shared = [name for name in own if name in arm.runs]
            return len(shared), arm.mean(comparison.headline, shared) or 0

        best = {arm.method: arm for arm in sorted(arms, key=strength)}
        return [arm for arm in arms if arm is best[arm.method] or arm.first in comparison.runs]


def is_ours(comparison: Comparison) -> bool:
    kinds = (
        (comparison.protocol, comparison.has_all_labels, arm.method)
        for arm in comparison.arms
        if arm.estimator.startswith("dosa.")
    )
    on_its_data = set(comparison.datasets) & {*PAPER["plain_sets"], *PAPER["continual_sets"]}
    return bool(on_its_data) and any(comparison.study in _STUDIES.get(kind, ()) for kind in kinds)


def dosa(comparison: Comparison, loss: str, **arguments: Any) -> Arm:
    return comparison.arm("dosa", loss, loss=loss, **arguments)


def sea(comparison: Comparison, loss: str) -> Arm:
    return comparison.arm("sea", f"SEA with {loss}", loss=loss)


def cifdm(comparison: Comparison) -> Arm:
    return comparison.arm("cifdm", "CIFDM")


def open_choices(choices: Comparison) -> dict[str, tuple[Arm, Arm]]:
    """For each setting, fmm (or its row-wise reading) and the mm that shares the setting."""
    rivals = [arm for arm in choices.arms if arm.varied.get("loss") == "mm"]
    found = {}
    for arm in choices.arms:
        if arm.varied.get("loss") in ("fmm", "fmm_row") and (mm := counterpart(arm, rivals)):
            changes = [f"{key}={value}" for key, value in arm.varied.items() if value != "fmm"]
            if arm.runs.keys() & mm.runs.keys() & set(printed_with("mm", "fmm")):
                found[", ".join(changes) or "our defaults"] = arm, mm
    return found


def depths(studies: PaperStudies, loss: str) -> dict[int, Arm]:
    """A loss on the data set of Figure 2, by the number of hidden layers."""
    mll, dataset = studies("mll"), PAPER["depth_figure"]["dataset"]
    tried = sorted(
        {runs.arguments["n_layers"] for runs in mll.runs if "n_layers" in runs.arguments}
    )
    arms = {depth: dosa(mll, loss, n_layers=depth).on([dataset]) for depth in tried}
    return {depth: arm for depth, arm in arms.items() if arm.wanted}


def margin_sets(studies: PaperStudies) -> dict[str, str]:
    """For each data set of Figure 3 the one to show: itself or, if missing, its stand-in."""
    stand_ins = PAPER["margin_figure"]["stand_ins"]
    return {
        name: stand_ins[name]
        if name in studies.missing and stand_ins.get(name) in studies("mll").scored
        else name
        for name in PAPER["margin_figure"]["datasets"]
    }
