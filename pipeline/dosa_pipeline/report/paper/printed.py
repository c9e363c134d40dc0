"""What the paper prints."""

import json
from pathlib import Path
from typing import Any

PAPER: dict[str, Any] = json.loads(Path(__file__).with_suffix(".json").read_bytes())
PRINTED_F1: dict[str, dict[str, list[float]]] = PAPER["micro_macro_weighted_f1"]
PRINTED_RARE: dict[str, dict[str, list[float]]] = PAPER["rarest_label_and_inverse_weighted_f1"]
F1_METRICS = ("micro_f1", "macro_f1", "weighted_f1")
RARE_METRICS = ("rarest_label_f1", "inverse_weighted_f1")


def printed_with(*losses: str) -> list[str]:
    """The data sets for which the paper prints the F1 scores of all these losses."""
    return [name for name, rows in PRINTED_F1.items() if rows.keys() >= set(losses)]
