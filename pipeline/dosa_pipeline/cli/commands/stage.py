"""`dosa stage NAME`: what dvc.yaml calls."""

import argparse
import os
from importlib import import_module
from pathlib import Path
from typing import Any

from dosa._utils.errors import InputError

STAGES = ("fetch", "split", "plan", "train", "collect", "report")


def register(subparsers: Any) -> None:
    summary = "run stages of the study in this folder, as `dvc repro` does"
    parser = subparsers.add_parser("stage", help=summary, description=summary)
    parser.add_argument("names", nargs="+", choices=STAGES, metavar="NAME", help=", ".join(STAGES))
    parser.add_argument("--refit", action="store_true", help="train: repeat finished fits too")
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    # Not for `dosa --help`.
    from dosa_pipeline.execution.companion import end_with_dvc, stop_on_sigterm
    from dosa_pipeline.tracking import lasting_imports

    if os.name != "posix":
        raise InputError("Studies need Linux or macOS. On Windows, run them in WSL.")
    if arguments.refit and "train" not in arguments.names:
        raise InputError("--refit belongs to `dosa stage train`.")
    stop_on_sigterm()
    end_with_dvc()
    for name in arguments.names:
        options = {"refit": True} if arguments.refit and name == "train" else {}
        with lasting_imports():
            stage = import_module(f"dosa_pipeline.stages.{name}")
        stage.run(Path.cwd(), **options)
