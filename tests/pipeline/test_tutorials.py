"""The tutorials, followed as they are written.

A block with a title is saved under that name, `sh` and `python` blocks are run in one shell, and
a `text` block is what the reader should see, but for its numbers.
"""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from ruamel.yaml import YAML

ROOT = Path(__file__).parents[2]
BLOCK = re.compile(r'^(?:<!-- ([^\n]*) -->\n)?```(\w+)(?: title="(\S+)")?\n(.*?)^```', re.M | re.S)


def without_numbers(text):
    return re.sub(r" *-?\d[\d.]*(e-\d+)?", "#", text)


def follow(name, study):
    script, shown = ["set -e"], []
    page = (ROOT / "docs" / "tutorials" / name).read_text("utf-8")
    for remark, language, title, text in BLOCK.findall(page):
        if title:
            script.append(f"cat > {title} <<'END'\n{text}END")
        elif remark == "add under studies in params.yaml":
            script.append(f"sed -i '/^studies:/r /dev/stdin' params.yaml <<'END'\n{text}END")
        elif language == "text":
            shown += [without_numbers(line) for line in text.splitlines() if line != "..."]
        elif remark != "not run":
            script.append({"sh": text, "python": f"python <<'END'\n{text}END"}[language])
    output = study.run("bash", "-c", "\n".join(script))
    printed = without_numbers(output).splitlines()
    assert [line for line in shown if line not in printed] == [], output
    return output


@pytest.fixture
def reader(study):
    """In an empty folder."""
    study.root = study.home / "reader"
    study.root.mkdir()
    return study


def shrink(params):
    """The default studies on one data set, with one seed and two epochs."""
    settings = YAML().load(params)
    settings["seeds"], settings["baselines"] = [0], ["every_label"]
    settings["groups"]["default"] = ["paper"]
    for method in ("dosa", "sea", "cifdm"):
        settings["methods"][method].setdefault("args", {})["n_epochs"] = 2
    for name in ("mll", "cmll"):
        settings["studies"][name].update(datasets=["flags"], baselines=["every_label"])
    YAML().dump(settings, params)


@pytest.mark.slow
def test_reproduce_the_paper(reader, real_datasets):
    clone = reader.root
    subprocess.run(["git", "clone", "--quiet", ROOT, clone], check=True)
    shrink(clone / "params.yaml")
    (clone / ".venv").mkdir()  # this environment stands in for the one that `make` would install
    (clone / ".venv" / "bin").symlink_to(Path(sys.executable).parent)
    (clone / ".venv" / ".installed").touch()
    reader.env["DOSA_DATA_MIRROR"] = str(real_datasets)

    output = follow("reproduce.md", reader)
    (_, first), (wanted, new) = re.findall(r"(\d+) fits wanted, (\d+) of them new", output)
    assert int(wanted) - int(first) == int(new) <= 4
    assert "Table III" in output and "n_steps=20" in output
    assert "Table IV" in (clone / "reports" / "index.html").read_text("utf-8")


def test_your_own_data(reader):
    output = follow("own-data.md", reader)
    assert float(re.search(r"DOSAPlusClassifier +([\d.]+)", output)[1]) > 0.85
    assert "[[0, 1, 0], [0, 0, 1], [1, 0, 0]]" in output


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_your_own_method(reader, real_datasets):
    reader.env["DOSA_DATA_MIRROR"] = str(real_datasets)
    output = follow("own-method.md", reader)
    assert "Distilled" in output and "Output written on paper.pdf" in output
    assert "Overfull" not in output
