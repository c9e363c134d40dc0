"""Figures as PNG and PDF."""

import gc
import io
import multiprocessing
import os
import signal
import sys
import textwrap
import warnings
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor

import matplotlib.style
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure as Canvas
from matplotlib.layout_engine import ConstrainedLayoutEngine

from dosa_pipeline.report.render import fonts
from dosa_pipeline.report.render.document import Figure
from dosa_pipeline.report.render.plots import GREY

DPI = 200
MOST_PROCESSES = 8
_STYLE = {
    "font.family": fonts.FONT,
    "font.size": 8,
    "axes.titlesize": 8.5,
    "figure.labelsize": 8,
    "xtick.labelsize": 7.5,
    "ytick.labelsize": 7.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "axes.titley": 1.0,  # fixed, since searching for a place is slow
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "lines.linewidth": 1.2,
    "lines.markersize": 4,
    "legend.frameon": False,
    "legend.handlelength": 2.8,
    "hatch.linewidth": 0.5,
    "text.parse_math": False,  # a $ in a user's name stays text
    "pdf.fonttype": 42,  # publishers refuse Type 3
}


_inherited: list[Figure] = []  # in a forked process, what it draws from


def render_figures(figures: list[Figure]) -> Iterator[dict[str, bytes]]:
    """Each figure's files, in order. Drawing is most of a report's time, so the cores share it.

    Forked processes start at no cost, and with the results in memory. Only on Linux is that safe.
    """
    fonts.register()
    if sys.platform != "linux" or len(figures) < 2:
        yield from map(_render, figures)
        return
    n_processes = min(len(os.sched_getaffinity(0)), len(figures), MOST_PROCESSES)
    context = multiprocessing.get_context("fork")
    with ProcessPoolExecutor(n_processes, context, _inherit, (figures,)) as pool:
        # Python warns of other threads. They are polars', which no drawing calls.
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            rendered = pool.map(_render_inherited, range(len(figures)))
        yield from rendered


def _inherit(figures: list[Figure]) -> None:
    gc.freeze()  # so that no collection walks, and copies, all of the parent's objects
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent answers Ctrl-C
    _inherited[:] = figures


def _render_inherited(index: int) -> dict[str, bytes]:
    return _render(_inherited[index])


def _render(figure: Figure) -> dict[str, bytes]:
    """The figure's files by suffix, the same bytes on every run."""
    with matplotlib.style.context(["default", _STYLE]):
        canvas = Canvas(dpi=DPI)
        FigureCanvasAgg(canvas)
        layout = ConstrainedLayoutEngine()
        canvas.set_layout_engine(layout)
        figure.draw(canvas)
        if figure.notes:  # in the picture itself, which may leave the page behind
            notes = fonts.drawable(" ".join(figure.notes))
            lines = textwrap.wrap(notes, int(16 * canvas.get_figwidth()))
            strip = 0.13 * len(lines) + 0.05
            canvas.set_figheight(canvas.get_figheight() + strip)
            share = strip / canvas.get_figheight()
            canvas.text(0.01, share / 2, "\n".join(lines), size=7, color=GREY, va="center")
            layout.set(rect=(0, share, 1, 1 - share))
        fonts.add_fallbacks(canvas)
        layout.execute(canvas)
        canvas.set_layout_engine(None)  # once is enough for both files
        files = {}
        for suffix, metadata in (("png", {"Software": None}), ("pdf", {"CreationDate": None})):
            canvas.savefig(file := io.BytesIO(), format=suffix, metadata=metadata)
            files[suffix] = file.getvalue()
    return files
