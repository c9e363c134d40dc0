import subprocess

import pytest
from dosa_pipeline.cli import main, scaffold
from dosa_pipeline.config import read_settings
from dosa_pipeline.planning.combinations import combinations


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("DOSA_RUN", raising=False)
    rows = "".join(f"{row / 7};{row % 2};{row % 3 % 2}\n" for row in range(20))
    (tmp_path / "yeast.csv").write_text("size;sky;sea\n" + rows)


def test_the_papers_study_has_the_repositorys_settings(tmp_path):
    assert main(["init", "paper"]) == 0
    assert (tmp_path / "paper" / "params.yaml").read_text() == scaffold.template("params.yaml")
    assert (tmp_path / "paper" / ".git").is_dir()


def test_a_study_of_a_file_compares_every_method_on_it(tmp_path):
    assert main(["init", "own", "--data", "yeast.csv", "--labels", "sky,sea", "--tasks", "2"]) == 0
    settings = read_settings(tmp_path / "own")
    (file,) = settings.datasets.values()
    assert (file.path, file.labels, file.tasks) == ("../yeast.csv", "sky,sea", 2)
    found = combinations(settings)
    assert {each.dataset for each in found} == {"my_yeast"}  # the name yeast is taken
    assert {each.protocol for each in found} == {"plain", "continual"}
    assert {"dosa", "plus", "cifdm", "every_label", "svc"} <= {each.method for each in found}


def test_a_folder_in_a_repository_keeps_its_files_and_gets_no_second_repository(tmp_path):
    subprocess.run(["git", "init", "--quiet"], check=True)
    (tmp_path / "inner").mkdir()
    (tmp_path / "inner" / ".gitignore").write_text("notes.txt")
    assert main(["init", "inner"]) == 0
    assert {"notes.txt", "/store/"} <= set((tmp_path / "inner" / ".gitignore").read_text().split())
    assert not (tmp_path / "inner" / ".git").exists()


def test_an_existing_study_is_not_overwritten(tmp_path, capsys):
    (tmp_path / "params.yaml").write_text("mine")
    assert main(["init", "."]) == 1
    assert "exists already" in capsys.readouterr().err
    assert (tmp_path / "params.yaml").read_text() == "mine"


@pytest.mark.parametrize(
    "options",
    [
        ["--data", "absent.csv"],
        ["--data", "yeast.csv", "--labels", "nothing"],
        ["--data", "yeast.csv", "--labels", "last:2", "--tasks", "0"],
        ["--labels", "last:2"],
    ],
)
def test_bad_input_writes_nothing(tmp_path, capsys, options):
    assert main(["init", "own", *options]) == 1
    assert capsys.readouterr().err.startswith("error: ")
    assert not (tmp_path / "own").exists()
