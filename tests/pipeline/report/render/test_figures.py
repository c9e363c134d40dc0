"""Names from users show in figures."""

import os
import subprocess
import sys

import pytest
from dosa_pipeline.report.render import plots
from dosa_pipeline.report.stats.arms import Arm
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from matplotlib.figure import Figure as Canvas

RARE = "\U0002f9f4"  # a Chinese character that the usual fonts lack
DRAW = f"""
import warnings
from dosa_pipeline.report.render import document, pictures, plots
def draw(canvas):
    warnings.simplefilter("error")  # matplotlib warns of each box that it draws
    canvas.subplots().set_yticks([0], [plots.label("a{RARE}")])
(files,) = pictures.render_figures([document.Figure("f", "", "", draw)])
print(ascii(plots.label("a{RARE}")), b"Rare" in files["pdf"])
"""


def test_a_legend_shows_a_name_that_starts_with_an_underscore():
    canvas = Canvas()
    plots.curves(canvas, [("set", {Arm("_mine", {}): {1: (0.5, 0.4, 0.6)}})], ("x", "y"), 1)
    assert [text.get_text()[-5:] for text in canvas.legends[0].get_texts()] == ["_mine"]


def write_font(path):
    pen = TTGlyphPen(None)
    pen.moveTo((0, 0))
    pen.lineTo((500, 900))
    pen.lineTo((900, 0))
    pen.closePath()
    names, builder = [".notdef", "rare"], FontBuilder(1000)
    builder.setupGlyphOrder(names)
    builder.setupCharacterMap({ord(RARE): "rare"})
    builder.setupGlyf(dict.fromkeys(names, pen.glyph()))
    builder.setupHorizontalMetrics(dict.fromkeys(names, (1000, 0)))
    builder.setupHorizontalHeader(ascent=900, descent=-100)
    builder.setupNameTable({"familyName": "Rare", "styleName": "Regular", "psName": "Rare"})
    builder.setupOS2()
    builder.setupPost()
    builder.save(path)


@pytest.mark.skipif(sys.platform != "linux", reason="installs a font as Linux does")
@pytest.mark.parametrize("is_installed", [True, False])
def test_chinese_is_drawn_with_an_installed_font_and_never_as_a_box(tmp_path, is_installed):
    if is_installed:
        (tmp_path / "fonts").mkdir()
        write_font(tmp_path / "fonts" / "Rare.ttf")
    environment = os.environ | {"XDG_DATA_HOME": str(tmp_path)}
    printed = subprocess.check_output([sys.executable, "-c", DRAW], env=environment, text=True)
    expected = [ascii(f"a{RARE}"), "True"] if is_installed else ["'a[U+2F9F4]'", "False"]
    assert printed.split() == expected
