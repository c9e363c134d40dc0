"""`dosa init DIR`: a study folder that is ready for `dvc repro`."""

import argparse
import shlex
from pathlib import Path
from typing import Any

from dosa._utils.errors import InputError
from dosa_pipeline.cli.commands._reading import add_read_options, stated_options


def register(subparsers: Any) -> None:
    summary = "write a study folder: the paper's, or one that compares the methods on your file"
    parser = subparsers.add_parser("init", help=summary, description=summary)
    parser.add_argument("folder", metavar="DIR", type=Path)
    parser.add_argument("--data", metavar="FILE", type=Path, help="your data, to be copied in")
    parser.add_argument("--test", metavar="FILE", type=Path, help="test rows; else 30%% of --data")
    parser.add_argument("--tasks", metavar="N", type=int, help="add a continual study of N tasks")
    add_read_options(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    from dosa_pipeline.cli import scaffold

    folder, options = arguments.folder, stated_options(arguments)
    if arguments.data:
        params, inputs = scaffold.study_of(arguments.data, arguments.test, arguments.tasks, options)
    elif options or arguments.test or arguments.tasks is not None:
        raise InputError("These options describe a data file, so they need --data FILE.")
    else:
        params, inputs = scaffold.template("params.yaml"), {}
    scaffold.write_study(folder, params, inputs)
    if inputs:
        print(f"The study reads its own copy of the data, in {folder / 'inputs'}.")
    print("Wrote the study. Its settings are in params.yaml. To run it:")
    print(f"  cd {shlex.quote(str(folder))} && dvc repro")
