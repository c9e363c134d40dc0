"""The flags that describe a data file."""

import json
from argparse import ArgumentParser
from dataclasses import fields

import pytest
from dosa_pipeline.cli import main
from dosa_pipeline.cli.commands._reading import add_read_options

from dosa.datasets import read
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


@pytest.mark.slow
def test_the_shared_layouts(real_formats, monkeypatch, capsys):
    monkeypatch.chdir(folder := real_formats.with_name("inputs") / "layouts")
    for case in json.loads((folder / "cases.json").read_text()):
        status = main(["inspect", case["file"], "--json", *case["flags"]])
        printed, expected = capsys.readouterr(), case["expected"]
        if "Cannot load the image model" in printed.err:
            continue
        if status:
            assert case.get("may_refuse") or "refusal" in expected, printed.err
        else:
            facts = json.loads(printed.out)
            assert {figure: facts[figure] for figure in expected} == expected, case["file"]
            # Two pairs of the emoji's rows differ only in punctuation, which is no feature.
            assert facts["repeated_rows"] == 2 * (case["file"] == "emoji.csv"), case["file"]


@pytest.mark.parametrize("file", ["thai.csv", "emoji.csv"])
def test_a_labels_rows_share_a_feature_that_the_others_lack(real_formats, file):
    path = real_formats.with_name("inputs") / "layouts" / file
    data = read(path, tags="tags", text="text", test_size=0)
    present = data.X_train.toarray().T > 0
    assert all((present == label).all(axis=1).any() for label in data.Y_train.T)
