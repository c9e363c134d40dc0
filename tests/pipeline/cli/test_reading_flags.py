"""The flags that describe a data file."""

import json
from argparse import ArgumentParser
from dataclasses import fields

from dosa_pipeline.cli import main
from dosa_pipeline.cli.commands._reading import add_read_options

from dosa.datasets.options import ReadOptions


def test_every_option_has_its_flag():
    add_read_options(parser := ArgumentParser())
    usage = parser.format_usage()
    flags = [f"[--{field.name.replace('_', '-')} " for field in fields(ReadOptions)]
    assert [flag for flag in flags if flag not in usage] == []


def test_inspect_with_labels_in_other_files(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    files = {
        "x": "a,b\n1,2\n3,4\n",
        "y": "sky,sea\nx,?\nx,x\n",
        "t": "b,a\n4,3\n",
        "u": "sea,sky\nx,\n",
    }
    for name, content in files.items():
        (tmp_path / name).write_text(content)
    command = "inspect x --json --labels-file y --test t --test-labels-file u --label-values"
    assert main([*command.split(), "yes=x,no=,unknown=?"]) == 0
    facts = json.loads(capsys.readouterr().out)
    keys = ("positive_label_cells", "unknown_label_cells", "test_rows_in_training")
    assert [facts[key] for key in keys] == [3, 1, 1]
