import shutil
from zipfile import ZipFile

import numpy as np
import pytest
from dosa_pipeline.storage.failures import NOT_RUN
from dosa_pipeline.storage.packs import gather_store, pack_store
from dosa_pipeline.storage.store import FitResult, Store

from dosa import InputError


def train(root, key, seconds=1.0, model=None, clock_error=0):
    fit = FitResult([np.ones((2, 2), bool)], None, None, None, None, seconds)
    fit.provenance["finished_at"] = Store(root).now() + clock_error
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
    Store(ada).write_failures({"x": NOT_RUN})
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


@pytest.mark.parametrize("stale_is_packed_last", [False, True])
def test_the_later_fit_and_search_win_in_every_store(tmp_path, stale_is_packed_last):
    ada, bo, cy = (tmp_path / name for name in ("ada", "bo", "cy"))
    for root, seconds, model in (bo, 1.0, b"stale"), (ada, 2.0, None):
        train(root, "a", seconds, model)
        Store(root).write_record("searches", "s", {"winner": seconds})
    pack_store(ada)
    if stale_is_packed_last:
        pack_store(bo)
        shutil.copytree(bo / "data", ada / "data", dirs_exist_ok=True)
    for source, target in (ada, bo), (bo, cy), (cy, ada):
        pull(source, target)
        pack_store(target)
        store = Store(target)
        assert store.read("a").seconds == store.read_record("searches", "s")["winner"] == 2
        assert not store.finished(with_model=True)
    assert len(packed(ada)) == 1 + stale_is_packed_last


def test_a_refit_wins_over_a_fit_from_a_clock_that_is_ahead(tmp_path):
    train(tmp_path, "a", 1.0, b"stale", clock_error=3600)
    pack_store(tmp_path)
    Store(tmp_path).begin_refit(["study"], ["a"])
    train(tmp_path, "a", 2.0)
    gather_store(tmp_path)
    assert Store(tmp_path).read("a").seconds == 2 and not Store(tmp_path).finished(with_model=True)


def test_a_fit_that_a_refit_could_not_repeat_stays_outdated(tmp_path):
    for key in ("repeated", "over_its_limit", "of_another_study"):
        train(tmp_path, key)
    Store(tmp_path).begin_refit(["study"], ["repeated", "over_its_limit"])
    train(tmp_path, "repeated")
    Store(tmp_path).end_refit(waiting={"another"})
    assert Store(tmp_path).finished() == {"repeated", "of_another_study"}


@pytest.mark.parametrize("name", ["fits/a.npz", "searches/s.json"])
def test_a_file_cut_short_is_named_is_not_packed_and_comes_back_whole(tmp_path, name):
    train(tmp_path, "a")
    store = Store(tmp_path)
    store.write_record("searches", "s", {"winner": 3})
    pack_store(tmp_path)
    whole = (store.folder / name).read_bytes()
    for size in (0, 6, len(whole) // 2, len(whole) - 5):
        (store.folder / name).write_bytes(whole[:size])
        with pytest.raises(InputError, match=f"{name} is damaged"):
            store.read("a"), store.read_record("searches", "s")
        with pytest.raises(InputError, match=f"{name} is damaged"):
            pack_store(tmp_path)
        gather_store(tmp_path)
        assert (store.folder / name).read_bytes() == whole


def test_a_pack_cut_short_anywhere_is_named_and_leaves_nothing(tmp_path):
    for key in "ab":
        train(tmp_path, key)
    pack_store(tmp_path)
    shutil.rmtree(tmp_path / "store")
    (pack,) = tmp_path.glob("data/packs/*")
    whole = pack.read_bytes()
    for size in range(0, len(whole), 7):
        pack.write_bytes(whole[:size])
        with pytest.raises(InputError, match=f"{pack.name} is damaged"):
            gather_store(tmp_path)
    assert not list(tmp_path.glob("store/**/*.*"))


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
