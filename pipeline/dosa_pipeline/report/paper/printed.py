"""What the paper prints, and where params.yaml keeps the studies that repeat it."""

import json
from pathlib import Path
from typing import Any

from dosa_pipeline.report.stats.runs import Arm, Comparison, Studies

PAPER: dict[str, Any] = json.loads(Path(__file__).with_suffix(".json").read_bytes())
PRINTED_F1: dict[str, dict[str, list[float]]] = PAPER["micro_macro_weighted_f1"]
PRINTED_RARE: dict[str, dict[str, list[float]]] = PAPER["rarest_label_and_inverse_weighted_f1"]
F1_METRICS = ("micro_f1", "macro_f1", "weighted_f1")
RARE_METRICS = ("rarest_label_f1", "inverse_weighted_f1")


def comparisons(studies: Studies) -> list[Comparison]:
    return studies.orders("mll") + studies.orders("cmll")


def dosa(comparison: Comparison, loss: str, **arguments: Any) -> Arm:
    return comparison.arm("dosa", loss, loss=loss, **arguments)


def sea(comparison: Comparison, loss: str) -> Arm:
    return comparison.arm("sea", f"SEA with {loss}", loss=loss)


def cifdm(comparison: Comparison) -> Arm:
    return comparison.arm("cifdm", "CIFDM")


def single_outputs(outputs: Comparison) -> list[Arm]:
    return [dosa(outputs, loss, dual_output=False) for loss in ("bce", "bce_weighted", "focal")]


def printed_with(*losses: str) -> list[str]:
    """The data sets for which the paper prints the F1 scores of all these losses."""
    return [name for name, rows in PRINTED_F1.items() if rows.keys() >= set(losses)]


def depths(studies: Studies, loss: str) -> dict[int, Arm]:
    """A loss on the data set of Figure 2, by the number of hidden layers."""
    mll, dataset = studies("mll"), PAPER["depth_figure"]["dataset"]
    tried = sorted(
        {runs.arguments["n_layers"] for runs in mll.runs if "n_layers" in runs.arguments}
    )
    arms = {depth: dosa(mll, loss, n_layers=depth).on([dataset]) for depth in tried}
    return {depth: arm for depth, arm in arms.items() if arm.wanted}


def margin_sets(studies: Studies) -> dict[str, str]:
    """For each data set of Figure 3 the one to show: itself or, if missing, its stand-in."""
    stand_ins = PAPER["margin_figure"]["stand_ins"]
    return {
        name: stand_ins[name]
        if name in studies.missing and stand_ins.get(name) in studies("mll").scored
        else name
        for name in PAPER["margin_figure"]["datasets"]
    }
