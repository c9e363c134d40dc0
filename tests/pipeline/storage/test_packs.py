import shutil
from zipfile import ZipFile

import numpy as np
import pytest
from dosa_pipeline.storage.packs import gather_store, pack_store
from dosa_pipeline.storage.store import FitResult, Store

from dosa import InputError


def train(root, key, seconds=1.0, model=None):
    fit = FitResult([np.ones((2, 2), bool)], None, None, None, None, seconds)
    Store(root).write(key, fit.pack(), model)


def pull(source, target):
    """As DVC does, which makes the folder equal to its source."""
    shutil.rmtree(target / "data" / "packs", ignore_errors=True)
    shutil.copytree(source / "data" / "packs", target / "data" / "packs")
    gather_store(target)


def packed(root):
    return [ZipFile(path).namelist() for path in sorted(root.glob("data/packs/*"))]


def test_colleagues_fits_models_and_records_add_up(tmp_path):
    ada, bo, cy = (tmp_path / name for name in ("ada", "bo", "cy"))
    train(ada, "a", model=b"pickled")
    Store(ada).write_record("searches", "s", {"winner": 3})
    Store(ada).write_failures({"x": "only here"})
    pack_store(ada)
    train(bo, "b")
    pack_store(bo)
    pull(ada, bo)
    pack_store(bo)
    pull(bo, cy)
    assert Store(cy).finished() == {"a", "b"} and Store(cy).finished(with_model=True) == {"a"}
    assert Store(cy).read_record("searches", "s") == {"winner": 3} and not Store(cy).failures()
    pack_store(cy)
    assert packed(cy) == [["fits/a.npz", "models/a.pkl", "searches/s.json"], ["fits/b.npz"]]


def test_a_repeated_fit_is_the_one_that_is_shared(tmp_path):
    for seconds in (1.0, 2.0):
        train(tmp_path / "ada", "a", seconds)
        pack_store(tmp_path / "ada")
    pull(tmp_path / "ada", tmp_path / "bo")
    assert Store(tmp_path / "bo").read("a").seconds == 2


def test_a_damaged_fit_is_not_packed_and_comes_back_whole(tmp_path):
    train(tmp_path, "a")
    pack_store(tmp_path)
    Store(tmp_path).path("a").write_bytes(b"cut sh")
    with pytest.raises(InputError, match=r"a\.npz is damaged"):
        pack_store(tmp_path)
    Store(tmp_path).path("a").unlink()
    gather_store(tmp_path)
    assert Store(tmp_path).read("a").seconds == 1


def test_a_damaged_pack_is_named(tmp_path):
    train(tmp_path, "a")
    pack_store(tmp_path)
    (pack,) = tmp_path.glob("data/packs/*")
    pack.write_bytes(pack.read_bytes()[:50])
    with pytest.raises(InputError, match=f"{pack.name} is damaged"):
        gather_store(tmp_path)


def test_a_pack_writes_nothing_outside_the_store(tmp_path):
    (tmp_path / "data" / "packs").mkdir(parents=True)
    with ZipFile(tmp_path / "data" / "packs" / "odd.zip", "w") as pack:
        pack.writestr("../notes.txt", "")
    with pytest.raises(InputError, match="damaged"):
        gather_store(tmp_path)
    assert not (tmp_path / "notes.txt").exists()


def test_a_queued_experiment_uses_and_fills_the_workspaces_store(tmp_path, monkeypatch):
    monkeypatch.setenv("DVC_ROOT", str(tmp_path))
    queued = tmp_path / ".dvc" / "tmp" / "exps" / "one"
    train(tmp_path, "earlier")
    gather_store(queued)
    train(queued, "own")
    assert Store(queued).finished() == Store(tmp_path).finished() == {"earlier", "own"}
