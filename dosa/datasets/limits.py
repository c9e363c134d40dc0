"""The largest input that is read. Each limit is checked before the memory is spent."""

from dosa._utils.errors import InputError

BYTES = 2**30  # of one file, decompressed
LINE_BYTES = 2**24
COLUMNS = 2**21
CELLS = 2**29  # rows × columns of whatever is held dense
SHEET_CELLS = 2**26  # each takes 32 bytes while a workbook is read
XML_BYTES = 2**24
DEPTH = 100  # of nested XML elements or JSON objects


def check(source: object, amount: int, limit: int, what: str) -> None:
    if amount > limit:
        raise InputError(
            f"{source} is past the limit of {limit:,} {what}. If it is meant to be that large, "
            "load it yourself and pass the arrays to an estimator."
        )


def check_shape(source: object, rows: int, columns: int, *, dense: bool = True) -> None:
    check(source, columns, COLUMNS, "columns")
    check(source, rows * columns if dense else rows, CELLS, "cells (rows × columns)")
