"""The flags that describe a data file, shared by the commands that read one."""

import sys
from argparse import SUPPRESS, ArgumentParser, BooleanOptionalAction, Namespace
from collections.abc import Iterable
from dataclasses import fields
from typing import Any

from dosa.datasets.options import FORMATS, IMAGE_MODEL, MISSING_LABELS, ReadOptions


def add_read_options(parser: ArgumentParser, *, labels: bool = True) -> None:
    add = parser.add_argument_group(
        "columns",
        "COLUMNS are names, positions from 1 or ranges such as 11-17, separated by commas.",
        argument_default=SUPPRESS,
    ).add_argument
    if labels:
        add("--labels", help="first:N, last:N, COLUMNS, a Mulan XML file, or a variable's name")
        add("--labels-file", metavar="FILE", help="a second table, which holds the labels")
        add("--test-labels-file", metavar="FILE", help="the same for --test")
        add("--label-values", metavar="PAIRS", help="such as yes=1,no=0,unknown=-1 or yes=x,no=")
        add("--tags", metavar="COLUMN", help="the column that lists each row's labels")
        add("--tag-separator", metavar="TEXT", help="what separates the tags")
        add("--missing-labels", choices=MISSING_LABELS, help="what an empty label cell means")
        add("--group", metavar="COLUMN", help="rows with one value are held out together")
        add("--categorical", metavar="COLUMNS", help="read as categories, numbers too")
        add("--text", metavar="COLUMNS", help="free text, turned into a bag of words")
        add("--images", metavar="COLUMN", help="paths of pictures, embedded by a frozen network")
        add("--image-model", metavar="NAME", help=f"of timm, or a folder; default: {IMAGE_MODEL}")
    else:
        add("--labels", metavar="NAME", help="in a MATLAB or NumPy file, the labels to pass over")
    add("--image-folder", metavar="DIR", help="where pictures' paths start; default: FILE's folder")
    add("--ignore", metavar="COLUMNS", help="leave out")
    add = parser.add_argument_group(
        "file", "An error asks for one of these where a guess is unsafe.", argument_default=SUPPRESS
    ).add_argument
    add("--format", choices=FORMATS, type=str.lower, help="xc is extreme-classification text")
    add("--sheet", metavar="NAME", help="of a workbook, by name or by position from 1")
    add("--header", action=BooleanOptionalAction, help="whether a line names the columns")
    add("--separator", metavar="CHARACTER", help="between fields, such as ';' or tab")
    add("--decimal", metavar="MARK", help="'.' or ','")
    add("--encoding", metavar="NAME", help="such as cp1250; else UTF-8, UTF-16 or cp1252")


def stated_options(arguments: Namespace) -> dict[str, Any]:
    names = (field.name for field in fields(ReadOptions))
    return {name: getattr(arguments, name) for name in names if name in arguments}


def warn(notes: Iterable[str]) -> None:
    for note in notes:
        print(f"warning: {note}", file=sys.stderr)


def print_table(rows: list[list[str]]) -> None:
    """Names on the left, figures on the right. A name cannot steer the terminal."""
    codec = sys.stdout.encoding or "utf-8"
    rows = [[name if name.isprintable() else repr(name), *rest] for name, *rest in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for name, *figures in rows:
        line = "  ".join([name.ljust(widths[0]), *map(str.rjust, figures, widths[1:])])
        print(line.rstrip().encode(codec, "backslashreplace").decode(codec))
