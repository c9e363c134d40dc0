"""Two output layers against one, in pairs that differ in as little else as possible."""

from dosa_pipeline.report.paper.lookup import PaperStudies, dosa
from dosa_pipeline.report.render.document import Section
from dosa_pipeline.report.sections import pairs
from dosa_pipeline.report.stats.arms import Arm
from dosa_pipeline.report.stats.comparisons import Comparison

# Each margin loss, which needs two outputs, and the cross-entropy that weighs cells as it does.
AKIN = {"mm": "bce", "fmm": "focal", "fmm_balanced": "bce_weighted"}
Pairs = list[tuple[Arm, Arm]]


def section(studies: PaperStudies) -> Section | None:
    study = studies("outputs")
    if not study.scored:
        return None
    compared = [*same_loss(study), *akin_losses(study)]
    compared += [
        (two.named(f"the best: {two.name}"), one.named(f"the best: {one.name}"))
        for two, one in best_of_each(study)
    ]
    compared += [
        (_with(study, loss, True), dosa(study, loss, neuron="relu").named(f"no spikes, {loss}"))
        for loss in ("fmm", "mm")
    ]
    lead = (
        "The same spiking trunk with two output layers and with one: under the same loss, under a "
        "margin loss and the cross-entropy akin to it, and under each side's best loss, which is "
        "picked on these test rows. Last, against a non-spiking network of its size."
    )
    table = pairs.table("outputs", "Do two outputs beat one?", compared, lead=lead)
    return Section("Two outputs, and spikes", [table])


def same_loss(study: Comparison) -> Pairs:
    return _ran([(_with(study, loss, True), _with(study, loss, False)) for loss in AKIN.values()])


def akin_losses(study: Comparison) -> Pairs:
    return _ran([(_with(study, two, True), _with(study, one, False)) for two, one in AKIN.items()])


def best_of_each(study: Comparison) -> Pairs:
    """Among all losses that ran; no pair unless both sides did."""
    losses = [
        arm.varied["loss"] for arm in study.arms if arm.method == "dosa" and "loss" in arm.varied
    ]

    def best(is_dual: bool) -> Arm:
        arms = [_with(study, loss, is_dual) for loss in losses] or [Arm("", {})]
        return max(arms, key=lambda arm: arm.mean("macro_f1", study.scored) or 0)

    return _ran([(best(True), best(False))])


def _with(study: Comparison, loss: str, is_dual: bool) -> Arm:
    name = f"{'two outputs' if is_dual else 'one output'} with {loss}"
    return dosa(study, loss, dual_output=is_dual).named(name)


def _ran(found: Pairs) -> Pairs:
    return [(two, one) for two, one in found if two.wanted and one.wanted]
