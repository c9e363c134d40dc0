"""The flags that describe a data file, shared by the commands that read one."""

import sys
from argparse import SUPPRESS, Action, ArgumentParser, BooleanOptionalAction, Namespace
from collections.abc import Iterable
from dataclasses import fields
from functools import partial
from typing import Any

from dosa.datasets.options import FORMATS, IMAGE_MODEL, MISSING_LABELS, ReadOptions


class _Adding(Action):
    """A flag that may be repeated. It gives a list then, and else its one value."""

    def __call__(self, parser: Any, given: Namespace, value: Any, flag: Any = None) -> None:
        if (earlier := getattr(given, self.dest, None)) is not None:
            value = [*earlier, value] if isinstance(earlier, list) else [earlier, value]
        setattr(given, self.dest, value)


def add_read_options(parser: ArgumentParser, *, labels: bool = True) -> None:
    add = parser.add_argument_group(
        "columns",
        "COLUMNS are names, positions from 1 or ranges such as 11-17, separated by commas.",
        argument_default=SUPPRESS,
    ).add_argument
    add_list = partial(add, action=_Adding, metavar="COLUMNS")
    if labels:
        add_list("--labels", help="or first:N, last:N, a Mulan XML file, or a variable's name")
        add("--labels-file", metavar="FILE", help="a second table, which holds the labels")
        add("--test-labels-file", metavar="FILE", help="the same for --test")
        add_list("--label-values", metavar="PAIRS", help="such as yes=1,no=0,unknown=-1 or yes=x")
        add("--label-cut", metavar="SCORE", type=float, help="cells from this value on mean yes")
        add_list("--tags", help="those that list each row's labels")
        add_list("--tag-separator", metavar="TEXT", help="what separates the tags; repeatable")
        add("--missing-labels", choices=MISSING_LABELS, help="what an empty label cell means")
        add("--group", metavar="COLUMN", help="rows with one value are held out together")
        add_list("--categorical", help="read as categories, numbers too")
        add_list("--text", help="free text, turned into words and character n-grams")
        add("--images", metavar="COLUMN", help="paths of pictures, embedded by a frozen network")
        add("--image-model", metavar="NAME", help=f"of timm, or a folder; default: {IMAGE_MODEL}")
    else:
        add("--labels", metavar="NAME", help="in a MATLAB or NumPy file, the labels to pass over")
    add("--item", metavar="COLUMN", help="rows with one value are one item, whose labels add up")
    add("--sequence", metavar="COLUMN", help="rows with one value are the steps of one sequence")
    add("--time", metavar="COLUMN", help="orders the steps; default: the file's order")
    add("--image-folder", metavar="DIR", help="where pictures' paths start; default: FILE's folder")
    add_list("--ignore", help="leave out")
    add = parser.add_argument_group(
        "file", "An error asks for one of these where a guess is unsafe.", argument_default=SUPPRESS
    ).add_argument
    add("--format", choices=FORMATS, type=str.lower, help="xc is extreme-classification text")
    add("--sheet", metavar="NAME", help="of a workbook, by name or by position from 1")
    add("--header", action=BooleanOptionalAction, help="whether a line names the columns")
    add("--separator", metavar="TEXT", help="between fields, such as ';', '::' or tab")
    add("--quoting", action=BooleanOptionalAction, help="whether quotes enclose cells")
    add("--decimal", metavar="MARK", help="'.' or ','")
    add("--encoding", metavar="NAME", help="such as cp1250; else UTF-8, UTF-16 or cp1252")


def stated_options(arguments: Namespace) -> dict[str, Any]:
    names = (field.name for field in fields(ReadOptions))
    stated = {name: getattr(arguments, name) for name in names if name in arguments}
    if isinstance(pairs := stated.get("label_values"), list):
        stated["label_values"] = ",".join(pairs)
    return stated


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
