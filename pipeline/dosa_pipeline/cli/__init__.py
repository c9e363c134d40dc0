"""The `dosa` command."""

import argparse
import errno
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from pkgutil import iter_modules
from typing import Any

import dosa
from dosa._utils.errors import InputError
from dosa_pipeline.cli import commands


class _LastValue(argparse.Action):
    """A flag that takes one value. Given again, it says which one it drops."""

    def __call__(self, parser: Any, given: Any, value: Any, flag: str | None = None) -> None:
        earlier = vars(given).setdefault("_flags_given", {}).get(self.dest, value)
        if earlier != value:
            print(
                f"warning: {flag} takes one value, so {value} replaces {earlier}.", file=sys.stderr
            )
        given._flags_given[self.dest] = value
        setattr(given, self.dest, value)


class _Parser(argparse.ArgumentParser):
    def __init__(self, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.register("action", None, _LastValue)


def main(argv: Sequence[str] | None = None) -> int:
    parser = _Parser(prog="dosa", description=dosa.__doc__)
    parser.add_argument("--version", action="version", version=f"dosa {dosa.__version__}")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for module in iter_modules(commands.__path__):
        if not module.name.startswith("_"):
            import_module(f"{commands.__name__}.{module.name}").register(subparsers)
    arguments = parser.parse_args(argv)
    sys.path.append(os.getcwd())  # noqa: PTH109 - for users' modules; last, so that they hide none
    try:
        status = arguments.run(arguments) or 0
        sys.stdout.flush()  # or a closed pipe would show only as the interpreter ends
        return status
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
    except MemoryError as error:
        detail = f" ({error})" if str(error) else ""
        remedy = "Use a smaller network, fewer rows or a machine with more."
        print(f"error: There is too little memory{detail}. {remedy}", file=sys.stderr)
    except BrokenPipeError:  # the reader, such as `head`, has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:
        if error.errno is None:
            raise
        place = f"{error.filename}: " if error.filename else ""
        full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        remedy = " Free some space and run again: finished work is kept." if full else ""
        print(f"error: {place}{error.strerror}.{remedy}", file=sys.stderr)
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return 130
    return 1
