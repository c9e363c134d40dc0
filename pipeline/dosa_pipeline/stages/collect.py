"""Score the stored fits, log the scores to MLflow, and export what it then holds to results/."""

import hashlib
import math
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tqdm import tqdm

import dosa
import dosa_pipeline
from dosa_pipeline.planning.plan import Plan
from dosa_pipeline.storage.store import Store
from dosa_pipeline.tracking import (
    UI_COMMAND,
    ServerAway,
    lasting_imports,
    scratch_folder,
    server_uri,
    without_passwords,
    writer_lock,
)
from dosa_pipeline.tracking.database import Database

if TYPE_CHECKING:
    from dosa_pipeline.evaluation.scorer import ScoredCombination


def run(root: Path) -> None:
    plan = Plan.read(root)
    stamp = scratch_folder(root) / "collected"
    # A server's runs, and what a user's metric reads, can change with no sign here.
    all_is_local = not server_uri() and not any(each["metrics"] for each in plan.studies.values())
    with writer_lock(root):
        inputs = _inputs(root)
        if all_is_local and stamp.is_file() and stamp.read_text() == inputs + _outputs(root):
            print("MLflow and results/ are up to date.")
            return
        stamp.unlink(missing_ok=True)
        _collect(root, plan)
        if all_is_local:
            stamp.write_text(inputs + _outputs(root))


def _collect(root: Path, plan: Plan) -> None:
    with lasting_imports():  # they would be most of the stage's time when there is nothing to do
        from dosa_pipeline.evaluation.scorer import Scorer
        from dosa_pipeline.planning.tuning import chosen
        from dosa_pipeline.tracking.export import export
        from dosa_pipeline.tracking.recorded import read_back
        from dosa_pipeline.tracking.sync import Tracker

    wanted = tqdm(chosen(root, plan), "scoring", unit=" combinations", delay=2, disable=None)
    scorer, finished = Scorer(root, plan), Store(root).finished()
    computed = [scorer.score(each, finished) for each in wanted]
    with_fits = {position: scored for position, scored in enumerate(computed) if scored.fits}
    runs, experiments = {}, {}
    try:
        tracker = Tracker(root, plan)
        experiments = tracker.experiments
        runs = dict(zip(with_fits, tracker.log([*with_fits.values()]), strict=True))
        tracker.finish()
        if plan.summaries_only:
            combinations, origin = computed, _from_store("MLflow has only their summaries")
        else:
            combinations = read_back(tracker, computed, runs)
            origin = _from_mlflow(computed, combinations)
    except ServerAway as cause:
        server = without_passwords(str(server_uri()))
        combinations = computed
        origin = _from_store(f"the tracking server {server} is away or refuses")
        print(
            f"warning: {origin['scores_note']} {cause}\n"
            "The results are complete all the same, and the next run logs what it lacks.",
            file=sys.stderr,
        )
    results = export(root, plan, combinations, runs, experiments)
    results.provenance.update(origin)
    results.write()
    print(results.tally)
    if not server_uri():
        print(f"To compare them: {UI_COMMAND}")


def _from_mlflow(
    computed: "list[ScoredCombination]", recorded: "list[ScoredCombination]"
) -> dict[str, Any]:
    """The entries of provenance.json that say where the scores came from."""
    stored, logged = (
        (score.value for scored in combinations for fit in scored.fits for score in fit.scores)
        for combinations in (computed, recorded)
    )
    n_edited = sum(not math.isclose(*pair) for pair in zip(stored, logged, strict=True))
    note = "The scores were read back from MLflow, and those of single labels from the fit store."
    if n_edited:
        note += (
            f" {n_edited} value(s) in MLflow differ from what the stored fits give, so someone "
            "has logged over them. Delete such a run to have it logged anew."
        )
        print(f"warning: {note}", file=sys.stderr)
    return {"scores_source": "mlflow", "scores_note": note, "scores_edited": n_edited}


def _from_store(reason: str) -> dict[str, Any]:
    note = f"The scores were computed from the fit store, since {reason}."
    return {"scores_source": "store", "scores_note": note, "scores_edited": 0}


def _inputs(root: Path) -> str:
    """A fingerprint of all that the stage reads, its own code included."""
    packages = [Path(package.__path__[0]) for package in (dosa, dosa_pipeline)]
    files = [path for folder in packages for path in folder.rglob("*.py")]
    files += [path for name in ("store", "data/splits") for path in (root / name).glob("**/*.*")]
    stats = [(str(path), (stat := path.stat()).st_size, stat.st_mtime_ns) for path in files]
    texts = [(root / name).read_bytes() for name in ("params.yaml", "data/plan.json")]
    return _digest(repr((root.resolve(), sorted(stats))).encode(), *texts)


def _outputs(root: Path) -> str:
    exported = [path.read_bytes() for path in sorted(root.glob("results/*.*")) if path.is_file()]
    return _digest(repr(Database(root).state()).encode(), *exported)


def _digest(*parts: bytes) -> str:
    return hashlib.sha256(b"\0".join(parts)).hexdigest()
