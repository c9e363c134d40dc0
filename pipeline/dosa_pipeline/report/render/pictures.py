"""A figure as PNG and PDF."""

import atexit
import io
import textwrap
import warnings
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import matplotlib.style
from fontTools.ttLib import TTFont
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure as Canvas
from matplotlib.font_manager import FontEntry, fontManager
from matplotlib.layout_engine import ConstrainedLayoutEngine

from dosa_pipeline.report.render.document import Figure
from dosa_pipeline.report.render.plots import GREY

DPI = 200
FONT = "DejaVu Sans without layout tables"
_STYLE = {
    "font.family": FONT,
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


def render_figure(figure: Figure) -> dict[str, bytes]:
    """The figure's files by suffix, the same bytes on every run."""
    _register_font()
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")  # a user's script
        canvas = Canvas(dpi=DPI)
        FigureCanvasAgg(canvas)
        layout = ConstrainedLayoutEngine()
        canvas.set_layout_engine(layout)
        figure.draw(canvas)
        if figure.notes:  # in the picture itself, which may leave the page behind
            lines = textwrap.wrap(" ".join(figure.notes), int(16 * canvas.get_figwidth()))
            strip = 0.13 * len(lines) + 0.05
            canvas.set_figheight(canvas.get_figheight() + strip)
            share = strip / canvas.get_figheight()
            canvas.text(0.01, share / 2, "\n".join(lines), size=7, color=GREY, va="center")
            layout.set(rect=(0, share, 1, 1 - share))
        layout.execute(canvas)
        canvas.set_layout_engine(None)  # once is enough for both files
        files = {}
        for suffix, metadata in (("png", {"Software": None}), ("pdf", {"CreationDate": None})):
            canvas.savefig(file := io.BytesIO(), format=suffix, metadata=metadata)
            files[suffix] = file.getvalue()
    return files


@cache
def _register_font() -> None:
    """Each PDF parses its font anew, and the ligature tables would be a third of all the work."""
    folder = TemporaryDirectory(prefix="dosa-font-")
    atexit.register(folder.cleanup)
    for name, weight in (("DejaVuSans.ttf", 400), ("DejaVuSans-Bold.ttf", 700)):
        font = TTFont(Path(matplotlib.get_data_path(), "fonts/ttf", name), recalcTimestamp=False)
        for table in {"GDEF", "GPOS", "GSUB", "MATH"}.intersection(font.keys()):
            del font[table]
        font.save(path := str(Path(folder.name, name)))
        fontManager.ttflist.append(FontEntry(fname=path, name=FONT, weight=weight, size="scalable"))
