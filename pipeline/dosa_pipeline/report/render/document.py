"""What a report is made of, whatever it is written as. All text is plain, never markup."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

from matplotlib.figure import Figure as Canvas

from dosa_pipeline.report.stats.runs import Runs

Heading = str | tuple[str, str]  # a pair is a group and a heading within it
Columns = list[Heading]

NOT_ABOVE_TRIVIAL, IGNORES_INPUT, FEWER_SEEDS = "†", "‡", "*"
NO_SEED, SEPARATE_COPIES, FEWER_SETS, SEEDS_ONLY = "°", "¶", "§", "#"
MARKS = {
    NOT_ABOVE_TRIVIAL: "Does not beat {trivial}.",
    IGNORES_INPUT: "At least one seed gives every test row the same labels.",
    FEWER_SEEDS: "Rests on fewer seeds than the study asks for.",
    NO_SEED: "The model takes no seed, or scored the same with each: seeds give it no spread.",
    SEPARATE_COPIES: "A separate copy is fitted for each task, so it cannot forget.",
    FEWER_SETS: "Covers only the data sets that the method finished.",
    SEEDS_ONLY: "The interval covers the seeds alone, and not the choice of test rows.",
}


@dataclass(frozen=True)
class Cell:
    text: str
    aside: str = ""  # set smaller: a spread, an interval, the paper's number
    marks: str = ""
    bold: bool = False
    kind: str = ""  # "number", "prose", "list" (of parts joined by "; "), "absent" or a verdict
    # The CSV file has a column for each of these, in place of the text. The main one's key is "".
    numbers: Mapping[str, float] = field(default_factory=dict)
    remark: str = ""  # for the CSV file alone

    @property
    def inline_aside(self) -> str:
        """For a format that sets it on the text's line."""
        return f"({self.aside})" if self.aside[:1].isalnum() else self.aside


class Row:
    def __init__(self, cells: Iterable[Cell | str], runs: Iterable[Runs] = ()) -> None:
        self.cells = [cell if isinstance(cell, Cell) else Cell(cell) for cell in cells]
        self.runs = list(dict.fromkeys(runs))
        fits = (row for each in self.runs for row in each.finished)
        ids = dict.fromkeys(row["run_id"] or row["summary_run_id"] for row in fits)
        self.run_ids = [run_id for run_id in ids if run_id]


@dataclass
class Table:
    name: str  # of its files
    title: str
    caption: str  # one short sentence, which is all that a paper prints
    columns: Sequence[Heading]
    rows: Sequence[Row]
    details: str = ""
    folded: bool = False  # the page shows it on a click
    in_title: str = ""  # the heading of a column that only repeats the title, so LaTeX omits it
    # Headings of earlier releases, under which the CSV file repeats a column for users' programs.
    formerly: Mapping[str, str] = field(default_factory=dict)

    @property
    def lead(self) -> str:
        return self.title if self.title.endswith("?") else f"{self.title}."

    @property
    def headings(self) -> list[tuple[str, str]]:
        return [("", column) if isinstance(column, str) else column for column in self.columns]

    @property
    def flat_headings(self) -> list[str]:
        return [f"{group}: {name}" if group else name for group, name in self.headings]

    @property
    def groups(self) -> list[tuple[str, int]]:
        """The upper row of headings with the columns that each spans; empty if there is none."""
        runs = groupby(group for group, _ in self.headings)
        spans = [(name, len(list(run))) for name, run in runs]
        return spans if any(name for name, _ in spans) else []

    @cached_property
    def printed_rows(self) -> list[list[Cell]]:
        return [
            [Cell(""), *row.cells[1:]] if self.continues(index) else row.cells
            for index, row in enumerate(self.rows)
        ]

    @cached_property
    def notes(self) -> list[str]:
        used = {mark for row in self.rows for cell in row.cells for mark in cell.marks}
        runs = [runs for row in self.rows for runs in row.runs]
        trivial = runs[0].evidence.trivial_baseline if runs else ""
        notes = [f"{mark} {meaning}" for mark, meaning in MARKS.items() if mark in used]
        return [note.format(trivial=trivial) for note in notes] + shortfall(runs)

    def continues(self, row: int) -> bool:
        """Whether a row starts as the one above does, so that print can leave its name out."""
        return row > 0 and self.rows[row].cells[0] == self.rows[row - 1].cells[0]

    @property
    def has_blocks(self) -> bool:
        return any(map(self.continues, range(len(self.rows))))

    def kinds(self, column: int) -> set[str]:
        return {row.cells[column].kind for row in self.rows}

    def is_flush_right(self, column: int, *, inline: bool = True) -> bool:
        """Numbers are, unless an aside on their line would put them out of step."""
        ragged = inline and any(row.cells[column].aside for row in self.rows)
        return self.kinds(column) <= {"number", "absent"} and not ragged


@dataclass
class Figure:
    name: str
    title: str
    caption: str
    draw: Callable[[Canvas], object]  # also sets the size
    runs: Sequence[Runs] = ()
    details: str = ""
    in_words: str = ""  # for those who cannot see it

    @property
    def notes(self) -> list[str]:
        return shortfall(self.runs)


class Finding(NamedTuple):
    lead: str  # a sentence that can stand alone
    text: str = ""
    path: str = ""  # of its evidence, where that is on another page


@dataclass
class Listing:
    title: str
    text: str


class Link(NamedTuple):
    path: str  # empty for an entry of a list that leads nowhere
    title: str
    text: str = ""


@dataclass
class Section:
    title: str
    blocks: Sequence["Block"]
    findings: Sequence[Finding] = ()


Block = str | list[Link] | Listing | Table | Figure | Section


@dataclass
class Page:
    path: str  # within reports/
    title: str
    lead: str
    sections: Sequence[Section]
    warnings: Sequence[Finding] = ()

    @property
    def findings(self) -> list[Finding]:
        """Each with the path of its section."""
        return [
            finding._replace(path=finding.path or f"{self.path}#{slug(section.title)}")
            for section in self.sections
            for finding in section.findings
        ]


def shortfall(wanted: Iterable[Runs], shown: int = 4) -> list[str]:
    """The notes that go with any table or figure that lacks a data set or a fit."""
    distinct = list(dict.fromkeys(wanted))
    missing = ", ".join(dict.fromkeys(runs.dataset for runs in distinct if runs.is_missing))
    short = [
        f"{runs.name} on {runs.dataset} has {len(runs.finished)} of {len(runs.rows)} seeds"
        for runs in distinct
        if runs.is_short
    ]
    if len(short) > shown + 1:
        short[shown:] = [f"{len(short) - shown} more combinations lack seeds"]
    stopped = defaultdict(list)
    for runs in (runs for runs in distinct if runs.is_over_the_limit):
        stopped[runs.name].append(runs.dataset)
    over = "; ".join(f"{name} on {', '.join(datasets)}" for name, datasets in stopped.items())
    notes = {"Missing": missing, "Incomplete": "; ".join(short), "Over the limit": over}
    return [f"{what}: {which}." for what, which in notes.items() if which]


def walk(blocks: Iterable[Block]) -> Iterable[Block]:
    for block in blocks:
        yield block
        if isinstance(block, Section):
            yield from walk(block.blocks)


def slug(text: str) -> str:
    """Safe as a file name, an address on the page and a LaTeX label."""
    return re.sub(r"[^a-z0-9]+", "_", text.lower()).strip("_")[:100] or "unnamed"


def slugs(texts: Iterable[str]) -> list[str]:
    """Two texts may have one slug, so the later one gets a number."""
    taken: list[str] = []
    for name in map(slug, texts):
        taken.append(f"{name}__{len(taken) + 1}" if name in taken else name)
    return taken
