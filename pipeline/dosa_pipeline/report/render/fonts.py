"""The figures' font, and the machine's own fonts for scripts that it lacks, such as Chinese."""

import atexit
from contextlib import suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import matplotlib
from fontTools.ttLib import TTFont
from matplotlib.figure import Figure as Canvas
from matplotlib.font_manager import FontEntry, findSystemFonts, fontManager, get_font
from matplotlib.text import Text

FONT = "DejaVu Sans without layout tables"
_BUNDLED = Path(matplotlib.get_data_path(), "fonts/ttf")


@cache
def register() -> None:
    """Each PDF parses its font anew, and the ligature tables would be a third of all the work."""
    folder = TemporaryDirectory(prefix="dosa-font-")
    atexit.register(folder.cleanup)
    for name, weight in (("DejaVuSans.ttf", 400), ("DejaVuSans-Bold.ttf", 700)):
        font = TTFont(_BUNDLED / name, recalcTimestamp=False)
        for table in {"GDEF", "GPOS", "GSUB", "MATH"}.intersection(font.keys()):
            del font[table]
        font.save(path := str(Path(folder.name, name)))
        fontManager.ttflist.append(FontEntry(fname=path, name=FONT, weight=weight, size="scalable"))


def drawable(text: str) -> str:
    """With the code point of each character that no font has, which would show as a box."""
    return "".join(sign if _family_with(sign) else f"[U+{ord(sign):04X}]" for sign in text)


def add_fallbacks(canvas: Canvas) -> None:
    texts = canvas.findobj(Text)
    signs = {sign for text in texts for sign in text.get_text()}
    if families := sorted({_family_with(sign) or FONT for sign in signs} - {FONT}):
        for text in texts:
            text.set_fontfamily([FONT, *families])


@cache
def _family_with(sign: str) -> str | None:
    if sign.isspace() or get_font(_BUNDLED / "DejaVuSans.ttf").get_char_index(ord(sign)):
        return FONT
    for path in _installed():
        with suppress(RuntimeError, OSError):  # a file that FreeType cannot read
            if (font := get_font(path)).scalable and font.get_char_index(ord(sign)):
                fontManager.ttflist.append(FontEntry(fname=path, name=Path(path).stem))
                return Path(path).stem
    return None


@cache
def _installed() -> list[str]:
    """Matplotlib's own list is a cache, which misses a font that was installed later."""
    return sorted(findSystemFonts(), key=lambda path: ("Bold" in path, path))
