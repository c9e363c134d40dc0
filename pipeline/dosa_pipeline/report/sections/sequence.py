"""One test sequence: its input, the hidden spikes, and the true and the predicted labels."""

from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas

from dosa_pipeline.report.render import plots
from dosa_pipeline.report.render.cells import listed
from dosa_pipeline.report.render.document import Block, Figure, slugs
from dosa_pipeline.report.stats.comparisons import Comparison

MOST_NAMES = 28


def figures(comparison: Comparison, stem: str) -> list[Block]:
    """For each set of sequences, by the method under test or else the best that shows spikes."""
    found: list[Block] = []
    arms = list(filter(None, [comparison.subject, *comparison.shown]))
    for dataset, file in zip(comparison.scored, slugs(comparison.scored), strict=True):
        finished = [arm.runs[dataset] for arm in arms if dataset in arm.runs]
        if not finished or not (sequences := (split := finished[0].split).sequences):
            continue
        runs = next((each for each in finished if each.fits()[0].spikes is not None), finished[0])
        fit, names, n_steps = runs.fits()[0], np.array(split.label_names), len(sequences.shown)
        rasters = {"input channel": sequences.shown, "hidden neuron": fit.spikes}
        labels = {"true": split.Y_test[:n_steps], "predicted": fit.predictions[-1][:n_steps]}
        caption = f"The first {n_steps:,} steps of the first test sequence, with {runs.name}."
        details = "It is the first seed's model. Labels that are never on are left out."
        if not sequences.is_per_step:
            if fit.spikes is None:  # its rows may as well be images
                continue
            true, said = (listed(names[each[0] == 1], 8) for each in labels.values())
            details, labels = f"Its true labels: {true}. Predicted with the first seed: {said}.", {}
        draw = partial(_draw, {k: v for k, v in rasters.items() if v is not None}, labels, names)
        title = f"A sequence of {dataset}"
        found.append(Figure(f"{stem}_sequence_{file}", title, caption, draw, [runs], details))
    return found


def _draw(
    rasters: dict[str, np.ndarray], labels: dict[str, np.ndarray], names: np.ndarray, canvas: Canvas
) -> None:
    is_on = np.any([(each == 1).any(axis=0) for each in labels.values()], axis=0)
    panels = rasters | {f"{kind} label": each[:, is_on] for kind, each in labels.items()}
    heights = [float(np.clip(0.09 * each.shape[1], 0.7, 1.8)) for each in panels.values()]
    canvas.set_size_inches(plots.WIDTH, sum(heights) + 0.6)
    grid = canvas.subplots(len(panels), sharex=True, height_ratios=heights)
    for axes, (name, cells) in zip(grid, panels.items(), strict=True):
        _raster(axes, cells, "binary" if name in rasters else "Blues")
        axes.set_ylabel(name.replace(" ", "\n"))
        if name not in rasters:
            rows = range(0, is_on.sum(), 1 + is_on.sum() // MOST_NAMES)
            axes.set_yticks(rows, [plots.label(names[is_on][row], 24) for row in rows], size=5.5)
    grid[-1].set_xlabel("step")
    canvas.align_ylabels()


def _raster(axes: Axes, cells: np.ndarray, colours: str) -> None:
    """`cells` is (steps, rows). An analogue channel is shaded within its own range."""
    shades = np.nan_to_num(cells.astype(float))
    if not np.isin(shades, (0, 1)).all():
        shades = (shades - shades.min(axis=0)) / np.ptp(shades, axis=0).clip(min=1e-30)
    axes.imshow(
        shades.T, colours, vmin=0, vmax=1, aspect="auto", origin="lower", interpolation="none"
    )
    axes.locator_params(axis="y", integer=True, nbins=4)
