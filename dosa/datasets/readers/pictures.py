"""Finding the pictures that a table's column names."""

from pathlib import Path

import numpy as np

from dosa.datasets.readers.table import RawTable, quoted

SUFFIXES = (".jpg", ".jpeg", ".png", ".tif", ".tiff", ".bmp", ".webp", ".gif")


def picture_paths(table: RawTable, column: int, rows: np.ndarray) -> list[Path]:
    """The file of each of these rows. All are looked for before any is opened."""
    folder, names = table.image_folder or table.source.parent, table.texts(column, rows)
    paths = [_find(folder, name) if name else None for name in names]
    if absent := [place for place, path in enumerate(paths) if path is None]:
        name, more = names[absent[0]], f", nor {len(absent) - 1} more" * (len(absent) > 1)
        reason = f"there is no picture {str(folder / name)[:300]!r}{more}. State the --image-folder"
        if not name:
            reason = f"the column {quoted(table.names[column])} names no picture. Fill it in"
        raise table.error(rows[absent[0]], f"{reason}, or delete the row.")
    return list(filter(None, paths))


def _find(folder: Path, name: str) -> Path | None:
    """Tables often leave out the suffix, or were written on Windows."""
    portable = name.replace("\\", "/")
    spellings = (name, portable, *(portable + s for s in (*SUFFIXES, *map(str.upper, SUFFIXES))))
    try:
        return next((path for each in spellings if (path := folder / each).is_file()), None)
    except OSError:  # too long for a name
        return None
