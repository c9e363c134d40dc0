"""Score the stored fits, bring MLflow in line with them, and export both to results/."""

import hashlib
import sys
from pathlib import Path

import dosa
import dosa_pipeline
from dosa_pipeline.planning.plan import Plan
from dosa_pipeline.tracking import scratch_folder, server_uri, without_passwords, writer_lock
from dosa_pipeline.tracking.database import Database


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
    # These imports take most of the time that the stage has when there is nothing to do.
    from tqdm import tqdm

    from dosa_pipeline.evaluation.outcomes import Scorer
    from dosa_pipeline.planning.tuning import chosen
    from dosa_pipeline.tracking.export import export
    from dosa_pipeline.tracking.sync import ServerAway, Tracker

    combinations = tqdm(chosen(root, plan), "scoring", unit=" combinations", delay=2, disable=None)
    outcomes = list(map(Scorer(root, plan).outcome, combinations))
    n_fits = sum(len(outcome.fits) for outcome in outcomes)
    runs, experiments = {}, {}
    try:
        tracker = Tracker(root, plan)
        experiments = tracker.experiments
        with tqdm(desc="MLflow", total=n_fits, unit=" fits", delay=2, disable=None) as progress:
            for position, outcome in enumerate(outcomes):
                if outcome.fits:
                    runs[position] = tracker.log(outcome)
                    progress.update(len(outcome.fits))
        tracker.finish()
    except ServerAway as cause:
        print(
            f"warning: the tracking server {without_passwords(str(server_uri()))} is away, or "
            f"refuses: {cause}\n"
            "The results are complete all the same, and the next run logs what it lacks.",
            file=sys.stderr,
        )
    export(root, plan, outcomes, runs, experiments).write()
    n_logged = sum(len(logged.seeds) for logged in runs.values())
    n_unfinished = sum(len(outcome.combination.keys) for outcome in outcomes) - n_fits
    unfinished = f"; {n_unfinished} are unfinished" if n_unfinished else ""
    print(f"Scored {n_fits} fits, of which MLflow has {n_logged}{unfinished}.")


def _inputs(root: Path) -> str:
    """A fingerprint of all that the stage reads, its own code included."""
    packages = [Path(package.__path__[0]) for package in (dosa, dosa_pipeline)]
    files = [path for folder in packages for path in folder.rglob("*.py")]
    files += [path for name in ("store", "data/splits") for path in (root / name).glob("**/*.*")]
    stats = [(str(path), (stat := path.stat()).st_size, stat.st_mtime_ns) for path in files]
    texts = [(root / name).read_bytes() for name in ("params.yaml", "data/plan.json")]
    return _digest(repr((root.resolve(), sorted(stats))).encode(), *texts)


def _outputs(root: Path) -> str:
    exported = [path.read_bytes() for path in sorted(root.glob("results/*.*"))]
    return _digest(" ".join(Database(root).finished_runs()).encode(), *exported)


def _digest(*parts: bytes) -> str:
    return hashlib.sha256(b"\0".join(parts)).hexdigest()
