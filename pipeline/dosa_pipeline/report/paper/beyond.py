"""What this project adds to the paper: DOSA+, its losses, their ablations, and the cost."""

from dosa_pipeline.report.paper.lookup import PaperStudies, dosa, sea
from dosa_pipeline.report.paper.printed import PAPER
from dosa_pipeline.report.render.document import Block, Section
from dosa_pipeline.report.sections import continual, cost, pairs
from dosa_pipeline.report.stats.arms import Arm, counterpart
from dosa_pipeline.report.stats.comparisons import Comparison
from dosa_pipeline.report.stats.resampling import MAP

CAVEAT = "Earlier trials on these test sets informed its design, so its scores may be too high."
WITH_RARE_LABELS = ("macro_f1", "inverse_weighted_f1", "micro_f1")


def sections(studies: PaperStudies) -> list[Section]:
    whole = studies("all_labels")
    costs = cost.table(whole, "all_labels")
    parts: dict[str, list[Block]] = {
        "DOSA+": _plus(studies),
        "Ablations": [
            *_ablation("ablation", "plus", studies.ablations("plus")),
            *_ablation("recipe_ablation", "recommended", studies.ablations("recipe")),
        ],
        "The balanced loss": _balanced(studies),
        "The paper's future work": _future_work(studies),
        "What a prediction costs": [cost.figure(whole, "all_labels"), *costs] if costs else [],
    }
    return [Section(title, blocks) for title, blocks in parts.items() if blocks]


def _plus(studies: PaperStudies) -> list[Block]:
    blocks: list[Block] = []
    for each in studies.orders("all_labels") + studies.orders("forgetting"):
        if each.arm("plus").runs:
            stem = f"plus_{each.order}" if each.order else "plus"
            tested = Comparison("", each.order, each.runs, "plus")
            blocks += pairs.against_rivals(tested, stem)
            blocks += [continual.summary(each, stem)] if each.order else []
            blocks += [] if each.order else pairs.hardest_rivals(tested, stem)
    return [f"DOSA+ is this project's own spiking learner. {CAVEAT}", *blocks] if blocks else []


def _ablation(file: str, method: str, studies: list[Comparison]) -> list[Block]:
    """Several studies in one table."""
    changed = [
        (arm.under(_conditions(each) * (len(studies) > 1)), full)
        for each in studies
        if (full := each.arm(method)).runs
        for arm in each.with_role("method")
        if arm.first is not full.first
    ]
    return pairs.ablation(file, changed, ("macro_f1", "micro_f1", MAP))


def _conditions(study: Comparison) -> str:
    return study.order_name or ("class-incremental" if study.order else f"{len(study.scored)} sets")


def _balanced(studies: PaperStudies) -> list[Block]:
    whole = studies("all_labels")
    own = dosa(whole, "fmm_balanced").on(PAPER["plain_sets"])
    in_dosa = [(own, arm) for arm in whole.ranked if own.runs and arm.name != own.name]
    in_sea = [
        (balanced.under(each.order_name), rival)
        for each in studies.orders("forgetting")
        if (balanced := sea(each, "fmm_balanced")).runs
        for rival in (sea(each, "mm"), sea(each, "fmm"), *each.trivial)
    ]
    found = {("repaired_loss", "DOSA"): in_dosa, ("repaired_loss_sea", "SEA"): in_sea}
    return [
        pairs.table(file, f"The balanced loss in {network}", compared, WITH_RARE_LABELS)
        for (file, network), compared in found.items()
        if compared
    ]


def _future_work(studies: PaperStudies) -> list[Block]:
    soft: list[tuple[Arm, Arm]] = []
    online: list[tuple[Arm, Arm]] = []
    for each in studies.orders("future_work"):
        hard = [arm for arm in each.with_role("method") if arm.varied.get("old_labels") != "soft"]
        for arm in each.with_role("method"):
            if arm not in hard and (base := counterpart(arm, hard)):
                soft.append((arm.under(each.order_name), base))
            elif arm.varied.get("loss") == "fmm_online":
                online += [(arm.under(each.order_name), rival) for rival in hard if rival != arm]
    found = {
        ("distillation", "Distillation: soft old labels against hard ones"): soft,
        ("online_loss", "A loss that is learned on held-out training rows"): online,
    }
    return [pairs.table(*names, compared) for names, compared in found.items() if compared]
