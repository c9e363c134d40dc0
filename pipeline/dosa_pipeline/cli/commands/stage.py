"""`dosa stage NAME`: what dvc.yaml calls."""

import argparse
from importlib import import_module
from pathlib import Path
from typing import Any

from dosa._utils.errors import InputError

STAGES = ("fetch", "split", "plan", "train", "collect", "report")


def register(subparsers: Any) -> None:
    summary = "run one stage of the study in this folder, as `dvc repro` does"
    parser = subparsers.add_parser("stage", help=summary, description=summary)
    parser.add_argument("name", choices=STAGES)
    parser.add_argument("--refit", action="store_true", help="train: repeat finished fits too")
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    if arguments.refit and arguments.name != "train":
        raise InputError("--refit belongs to `dosa stage train`.")
    options = {"refit": True} if arguments.refit else {}
    import_module(f"dosa_pipeline.stages.{arguments.name}").run(Path.cwd(), **options)
