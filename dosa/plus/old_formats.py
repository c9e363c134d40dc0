"""From the arrays of earlier releases to those of the present format."""

import numpy as np

from dosa._utils.state import Arrays, group_of, join_groups
from dosa.plus.held_out import BIN_CENTRES
from dosa.plus.layers import kind_codes
from dosa.plus.running import mean_leverage, unpacked
from dosa.plus.state import SeenRows


def upgraded(arrays: Arrays, n_features: int, n_levels: int) -> Arrays:
    if "home" in arrays:
        arrays = _from_format_1(arrays, n_features, n_levels)
    return _from_format_2(arrays) if "layers.constant" in arrays else arrays


def _from_format_1(old: Arrays, n_features: int, n_levels: int) -> Arrays:
    """Format 1 has the same network without a normaliser, and no sums or held-out scores."""
    cells = {name: old[name] for name in ("feature", "threshold", "fires_below")}
    layers = {"wiring": old["wiring"], "constant": np.zeros(n_features)} | join_groups(
        normaliser={"gain": np.zeros(n_features), "length": np.array(1.0)},
        cells=cells | {"step": old["levels"] / n_levels},
    )
    # A label's mean estimate on its task's rows is its prevalence there, which gives its threshold.
    rates, prevalence = old["rates"][:, old["home"].clip(min=0)], old["prevalence"]
    means = old["unit"] * (np.sum(rates * old["weights"], axis=0) + old["bias"])
    rows = old["evidence"] / (prevalence * (1 - prevalence)).clip(min=0.01)
    counts, unfitted = np.zeros((len(rows), 2, len(BIN_CENTRES))), np.zeros(len(rows))
    n_rows = np.array(max(old["sizes"].sum(), rows.max()), float)
    state = {"n_rows": n_rows, "weight_unit": np.array(1.0)} | join_groups(
        held_out={"counts": counts, "rows": rows, "scale": np.ones(len(rows))},
        tasks={name: old[name] for name in ("rates", "sizes", "prevalence")}
        | {"task": old["home"]},
    )
    return join_groups(
        layers=layers,
        readout={name: old[name] for name in ("weights", "bias", "unit")},
        calibration={"threshold": prevalence - means, "slope": unfitted, "intercept": unfitted},
        state=state,
    )


def _from_format_2(old: Arrays) -> Arrays:
    """Format 2 has histograms of held-out scores, and no kinds, edges, groups or tail."""
    is_word, feature = old["layers.normaliser.gain"] > 0, old["layers.cells.feature"]
    edges = np.tile(old["layers.constant"], (2, 1))
    edges[:, feature] = old["layers.cells.threshold"]
    np.minimum.at(edges[0], feature, old["layers.cells.threshold"])
    np.maximum.at(edges[1], feature, old["layers.cells.threshold"])
    new = old | {
        "layers.kinds": kind_codes(np.where(is_word, "word", "number")),
        "layers.edges": edges * ~is_word,
        "other_rows": np.array("negative" if "state.seen.bits" in old else "unknown"),
    }
    if not (state := group_of(old, "state")):
        return new
    # Without a histogram, the threshold is the best guess of the positives' mean score.
    sizes, has_none = state["held_out.counts"].sum(axis=2), ~state["held_out.counts"].any((1, 2))
    share = np.where(has_none, state["tasks.prevalence"], sizes[:, 1] / sizes.sum(1).clip(1e-9))
    mean = state["held_out.counts"][:, 1] @ BIN_CENTRES / sizes[:, 1].clip(min=1e-9)
    mean = np.where(has_none, old["calibration.threshold"], mean * state["held_out.scale"])
    state["held_out.positives"] = share * state["held_out.rows"]
    state["held_out.shortfall"] = state["held_out.positives"] * (1 - mean)
    state.setdefault("seen.bits", SeenRows.none().bits)
    state["seen.count"] = np.array(round(float(state["n_rows"])))
    if "first_rows.Y" in state:
        state["first_rows.groups"] = np.arange(len(state["first_rows.Y"]))
        state["first_rows.kinds"] = kind_codes(np.full(len(is_word), "auto"))
    if "running.factor" in state:
        root, sums = unpacked(state["running.factor"]), np.full(3, state["n_rows"])
        tail, ridge = np.empty(0, np.float32), float(state["running.ridge"])
        state["running.leverage"] = mean_leverage(root, tail, ridge, sums)
        state["running.tail"], state["running.weight_sums"] = tail, sums
    return new | join_groups(state=state)
