"""Where params.yaml keeps the studies that repeat the paper, or go beyond it."""

import re
from typing import Any

from dosa.datasets.catalogue import catalogue
from dosa_pipeline.report.paper.printed import PAPER
from dosa_pipeline.report.stats.arms import Arm
from dosa_pipeline.report.stats.comparisons import Comparison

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
        return [each for each in self._own if each.name == study]

    def ablations(self, start: str) -> list[Comparison]:
        """The studies called START_ablation or START_..._ablation, on the catalogue's data."""
        return [
            each
            for each in self._everything
            if re.fullmatch(rf"{start}_(\w+_)?ablation", each.name)
            and set(each.datasets) <= catalogue().keys()
        ]


def is_ours(comparison: Comparison) -> bool:
    kinds = (
        (comparison.protocol, comparison.has_all_labels, arm.method)
        for arm in comparison.arms
        if arm.estimator.startswith("dosa.")
    )
    on_its_data = set(comparison.datasets) & {*PAPER["plain_sets"], *PAPER["continual_sets"]}
    return bool(on_its_data) and any(comparison.name in _STUDIES.get(kind, ()) for kind in kinds)


def dosa(comparison: Comparison, loss: str, **arguments: Any) -> Arm:
    return comparison.arm("dosa", loss=loss, **arguments)


def sea(comparison: Comparison, loss: str) -> Arm:
    return comparison.arm("sea", loss=loss)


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
