"""Plain words for the methods and losses of params.yaml, for findings that must stand alone."""

import re

from dosa_pipeline.report.stats.arms import Arm

METHODS = {
    "dosa": "DOSA",
    "sea": "SEA",
    "cifdm": "CIFDM",
    "plus": "DOSA+",
    "every_label": "saying every label",
    "frequent_labels": "saying the frequent labels",
    "logistic": "logistic regression",
    "svc": "the support vector classifier",
    "kernel_ridge": "Laplacian kernel ridge",
    "cosine_kernel_ridge": "cosine kernel ridge",
    "tfidf_logistic": "logistic regression on tf-idf",
    "extra_trees": "extremely randomised trees",
    "mlp": "the MLP",
    "recommended": "DOSA with our recipe",
    "fine_tuning": "fine-tuning",
    "replay": "replay",
    "lwf": "LwF",
    "ewc": "EWC",
    "l3a": "L3A",
    "sea_joint": "SEA trained jointly",
    "network_joint": "the strategies' network trained jointly",
    "plus_joint": "DOSA+ trained jointly",
    "logistic_joint": "logistic regression trained jointly",
}
TERMS = {
    "mm": "the margin loss",
    "fmm": "the focal margin loss",
    "fmm_grad": "the focal margin loss with its gradient flowing",
    "fmm_row": "the row-wise focal margin loss",
    "fmm_balanced": "the balanced margin loss",
    "fmm_online": "the loss learned online",
    "mm_exp": "with its exponential",
    "F_iw": "the inverse-weighted F1",
}


def in_words(text: str) -> str:
    """
    >>> in_words("fmm beats mm with batch_size=16")
    'the focal margin loss beats the margin loss with batch size 16'
    """
    text = re.sub(r"\bn_(\w+)s=1\b", r"1 \1", text)
    text = re.sub(r"\bn_(\w+)=(\d+)\b", r"\2 \1", text.replace("loss=", ""))
    text = re.sub(r"\w+", lambda word: TERMS.get(word[0], word[0].replace("_", " ")), text)
    return text.replace("=", " ")


def plain(arm: Arm) -> str:
    """A user's method, or a variant with a user's part in it, keeps the name that it was given."""
    has_own_part = any(re.search(r"[a-zA-Z_][.:]\w", str(value)) for value in arm.varied.values())
    if arm.method not in METHODS or not arm.estimator.startswith("dosa.") or has_own_part:
        return arm.name
    if not arm.varied:
        return METHODS[arm.method] + f" ({arm.variant})" * bool(arm.variant)
    return f"{METHODS[arm.method]} with {in_words(arm.variant).replace(', ', ' and ')}"
