"""Losses that the paper does not have: the repaired one, and those of its future work."""

from dosa_pipeline.report.paper.lookup import PaperStudies, dosa, sea
from dosa_pipeline.report.paper.names import in_words, plain
from dosa_pipeline.report.paper.printed import (
    PAPER,
)
from dosa_pipeline.report.render.document import Block, Finding, Section
from dosa_pipeline.report.sections import pairs
from dosa_pipeline.report.sections.standings import Standing
from dosa_pipeline.report.stats.arms import Arm, counterpart

METRICS = ("macro_f1", "inverse_weighted_f1", "micro_f1")


def sections(studies: PaperStudies) -> list[Section | None]:
    return [_repaired(studies), _future_work(studies)]


def _repaired(studies: PaperStudies) -> Section | None:
    whole = studies("all_labels")
    repaired = dosa(whole, "fmm_balanced").on(PAPER["plain_sets"])
    rivals = studies.with_rivals(whole).ranked
    losses = [arm for arm in rivals if arm.method == "dosa" and list(arm.varied) == ["loss"]]
    losses = [arm for arm in losses if arm.varied["loss"] != "fmm_balanced"]
    if not (own := Standing.of(repaired, losses)).gaps:
        return None
    others = [arm for arm in studies.rivals(whole) if arm.method != "dosa"]
    lead = "DOSA at the paper's architectures, on its multi-label sets with all labels."
    compared = [(repaired, arm) for arm in losses + others]
    blocks: list[Block] = [
        pairs.table("repaired_loss", "The repaired loss in DOSA", compared, METRICS, lead)
    ]
    compared = [
        (sea(each, "fmm_balanced").named(f"fmm_balanced, {each.order_name}"), rival)
        for each in studies.orders("forgetting")
        for rival in (sea(each, "mm"), sea(each, "fmm"), *each.with_role("trivial"))
    ]
    if compared:
        lead = "SEA's final model, on the paper's labels."
        blocks.append(
            pairs.table("repaired_loss_sea", "The repaired loss in SEA", compared, METRICS, lead)
        )
    rest = Standing.of(repaired, others)

    def loss(arm: Arm) -> str:
        return in_words(arm.varied["loss"])

    lead = f"In DOSA's macro F1, our balanced margin loss is {own.summary(loss)}."
    text = own.evidence(loss)
    if rest.gaps:
        text += f" Among the other methods, DOSA with it is {rest.summary(plain)}."
    return Section("The repaired loss", blocks, [Finding(lead, text)])


def _future_work(studies: PaperStudies) -> Section | None:
    soft, online = [], []
    for each in studies.orders("future_work"):
        hard = [arm for arm in each.with_role("method") if arm.varied.get("old_labels") != "soft"]
        for arm in each.with_role("method"):
            loss, order = arm.varied.get("loss"), each.order_name
            if arm not in hard and (base := counterpart(arm, hard)):
                soft.append((arm.named(f"soft, {order}"), base.named(f"hard, both with {loss}")))
            elif loss == "fmm_online":
                rivals = [other.named(str(other.varied.get("loss"))) for other in hard]
                named = arm.named(f"{loss}, {order}")
                online += [(named, rival) for rival in rivals if rival.name != loss]
    blocks = []
    if soft:
        lead = "SEA learning its old labels from the previous model's soft outputs, or hard ones."
        blocks.append(pairs.table("distillation", "Distillation", soft, lead=lead))
    if online:
        lead = "SEA with a loss whose parameters are learned on held-out training rows."
        blocks.append(pairs.table("online_loss", "A loss learned online", online, lead=lead))
    return Section("The paper's future work", blocks) if blocks else None
