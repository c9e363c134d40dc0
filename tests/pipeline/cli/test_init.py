import shutil
import subprocess
from contextlib import chdir

import pytest
from dosa_pipeline.cli import main, scaffold
from dosa_pipeline.config import read_settings
from dosa_pipeline.planning.combinations import combinations
from dosa_pipeline.storage.splits import SplitData


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("DOSA_RUN", raising=False)
    monkeypatch.setenv("DVC_SITE_CACHE_DIR", str(tmp_path / "dvc"))
    rows = "".join(f"{row / 7};{row % 2};{row % 3 % 2}\n" for row in range(20))
    (tmp_path / "yeast.csv").write_text("size;sky;sea\n" + rows)


def git(folder, *arguments):
    return subprocess.check_output(["git", *arguments], cwd=folder, text=True)


def test_the_papers_study_has_the_repositorys_settings(tmp_path):
    assert main(["init", "paper"]) == 0
    assert (tmp_path / "paper" / "params.yaml").read_text() == scaffold.template("params.yaml")
    assert git("paper", "log", "--format=%s") == "Start the study\n"
    assert not git("paper", "status", "--short")
    assert "dosa_pipeline" not in (tmp_path / "paper" / "dvc.yaml").read_text()


def test_a_user_whom_git_does_not_know_gets_a_first_commit_too(tmp_path, monkeypatch):
    (tmp_path / "gitconfig").write_text("[user]\nuseConfigOnly = true\n")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    assert main(["init", "."]) == 0
    assert "params.yaml" in git(".", "ls-tree", "HEAD") and "yeast" not in git(".", "ls-files")


def test_a_study_of_a_file_compares_every_method_on_it(tmp_path):
    assert main(["init", "own", "--data", "yeast.csv", "--labels", "sky,sea", "--tasks", "2"]) == 0
    settings = read_settings(tmp_path / "own")
    (file,) = settings.datasets.values()
    assert (file.path, file.labels, file.tasks) == ("inputs/yeast.csv", "sky,sea", 2)
    assert (tmp_path / "own" / file.path).read_text() == (tmp_path / "yeast.csv").read_text()
    assert "inputs.dvc" in git("own", "ls-files") and not git("own", "status", "--short")
    assert list(settings.studies) == ["my_yeast_comparison", "my_yeast_continual"]
    found = combinations(settings)
    assert {each.dataset for each in found} == {"my_yeast"}  # the name yeast is taken
    assert {each.protocol for each in found} == {"plain", "continual"}
    assert {"dosa", "plus", "cifdm", "every_label", "svc"} <= {each.method for each in found}


def test_a_labels_file_and_a_test_file_of_the_same_name_come_along(tmp_path):
    for part, n_rows in {"train": 12, "test": 5}.items():
        (tmp_path / part).mkdir()
        texts = "".join(f"{row},a song of the {['sky', 'sea'][row % 2]}\n" for row in range(n_rows))
        (tmp_path / part / "songs.csv").write_text("id,words\n" + texts)
        cells = "".join(f"{row},{1 - row % 2},{row % 2}\n" for row in range(n_rows))
        (tmp_path / part / "tags.csv").write_text("id,sky,sea\n" + cells)
    options = "--data train/songs.csv --test test/songs.csv --text words"
    options += " --labels-file train/tags.csv --test-labels-file test/tags.csv"
    assert main(["init", "own", *options.split()]) == 0
    for part in ("train", "test"):
        shutil.rmtree(tmp_path / part)
    with chdir("own"):
        assert [main(["stage", name]) for name in ("fetch", "split")] == [0, 0]
    data = SplitData.read(tmp_path / "own", "songs")
    assert (len(data.Y_train), len(data.Y_test), data.label_names) == (12, 5, ["sky", "sea"])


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
