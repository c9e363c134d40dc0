"""Bringing MLflow in line with the store. Safe to repeat, and to cut short at any point."""

import getpass
import os
import sys
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from mlflow.entities import Experiment, Metric, Param, Run, RunTag

from dosa._utils.errors import InputError
from dosa_pipeline.evaluation.scorer import ScoredCombination
from dosa_pipeline.planning.plan import Plan
from dosa_pipeline.storage.results import Results
from dosa_pipeline.storage.workspace import workspace
from dosa_pipeline.tracking.connection import TrackingConnection, if_permitted
from dosa_pipeline.tracking.database import ARTIFACTS
from dosa_pipeline.tracking.folder import FolderIdentity
from dosa_pipeline.tracking.models import packaged_models
from dosa_pipeline.tracking.records import (
    NOTE,
    VERSION,
    RunRecord,
    candidate_records,
    fit_record,
    summary_record,
)
from dosa_pipeline.tracking.views import experiment_tags

_IDENTITY, _DIGEST, _VERSION = "dosa.identity", "dosa.digest", "dosa.format"
_PARENT, _USER, _NAME = "mlflow.parentRunId", "mlflow.user", "mlflow.runName"
_SOURCE = "mlflow.source.name"
_CURRENT, _FOLDER, _DVC_EXPERIMENT = "current", "folder", "dvc_experiment"


@dataclass(frozen=True)
class Logged:
    """The runs of one combination."""

    summary: str
    seeds: dict[int, str]


class Tracker:
    """Gives each study an experiment, and a run to each fit, combination and candidate.

    It changes only the runs of its own folder. The caller holds the writer's lock.

    Attributes
    ----------
    experiments : dict
        The id of each study's experiment, once something of the study is logged.
    found : dict
        The folder's runs by id, as they were when their experiment was opened. One that has been
        completed since is left out.
    """

    def __init__(self, root: Path, plan: Plan) -> None:
        self._root, self._plan, self._user = root, plan, _user()
        # A queued experiment only adds runs: what is current is for the workspace to say.
        self._only_adds = workspace(root) != root
        self.connection = TrackingConnection(root)
        self._client, self._database = self.connection.client, self.connection.database
        self._folder = FolderIdentity.of(workspace(root))
        self.experiments: dict[str, str] = {}
        self.found: dict[str, Run] = {}
        self._unclaimed: dict[tuple[str, str], list[Run]] = defaultdict(list)  # study, identity

    def log(self, combinations: Sequence[ScoredCombination]) -> list[Logged]:
        """Write what is missing or out of date. Each combination must have a finished fit."""
        with self.connection.explained():
            for study in dict.fromkeys(scored.combination.study for scored in combinations):
                if study not in self.experiments:
                    self._open(study)
        # They get no parent, since the UI would fold children out of sight.
        rivals = [(scored, each) for scored in combinations for each in candidate_records(scored)]
        self.connection.map(lambda pair: self._ensure(*pair), rivals, "Logging candidates")
        return self.connection.map(self._log_fits, combinations, "Logging combinations")

    def finish(self) -> None:
        """After all is logged: runs that the studies no longer want stay, but say so."""

        def retire(run: Run) -> None:
            self._retire(run, delete=_is_unfinished(run) and NOTE not in run.data.tags)

        unwanted = [run for runs in self._unclaimed.values() for run in runs]
        self.connection.map(retire, unwanted, "Marking earlier runs")
        if self._database:
            with self.connection.explained():
                self._database.checkpoint()

    def _log_fits(self, scored: ScoredCombination) -> Logged:
        summary = self._ensure(scored, summary_record(scored))
        fits = [] if self._plan.summaries_only else scored.fits
        seeds = {fit.seed: self._ensure(scored, fit_record(scored, fit), summary) for fit in fits}
        return Logged(summary, seeds)

    def _open(self, study: str) -> None:
        experiment_id = self._writable_experiment(study)
        for run_id, run in self._own_runs(experiment_id).items():
            if int(version := run.data.tags.get(_VERSION, VERSION)) > VERSION:
                raise InputError(
                    f"The MLflow experiment {study!r} has runs of format {version}, but "
                    f"this DOSA reads up to {VERSION}. Upgrade dosa-snn."
                )
            self.found[run_id] = run
            self._unclaimed[study, run.data.tags[_IDENTITY]].append(run)
        self.experiments[study] = experiment_id

    def _writable_experiment(self, study: str) -> str:
        """Under MLflow's basic auth, only its creator may write to an experiment by default."""
        with if_permitted():
            return self._described(self._experiment(study), study)
        own = f"{study} ({self._folder.name})"
        experiment_id = self._described(self._experiment(own), study)
        print(
            f"warning: You may not write to the MLflow experiment {study!r}, so your runs go to "
            f"{own!r}. To share the experiment, ask its owner for the permission EDIT.",
            file=sys.stderr,
        )
        return experiment_id

    def _described(self, experiment: Experiment, study: str) -> str:
        """Its id. The tags are written even if unchanged, which shows whether we may write."""
        for name, value in experiment_tags(self._plan.studies[study], experiment).items():
            self._client.set_experiment_tag(experiment.experiment_id, name, value)
        return experiment.experiment_id

    def _experiment(self, study: str) -> Experiment:
        artifacts = self._database.artifacts if self._database else None
        if experiment := self._client.get_experiment_by_name(study):
            number, location = experiment.experiment_id, experiment.artifact_location
            if experiment.lifecycle_stage == "deleted":  # it still holds the name
                self._client.restore_experiment(number)
            has_moved = artifacts and location != artifacts and location.endswith(f"/{ARTIFACTS}")
            if not (has_moved and self._plan.log_models):
                return experiment
            # An experiment's models lie at an absolute path, which the client cannot change.
            self._client.rename_experiment(number, f"{study} (before the move, {number})")
        return self._client.get_experiment(self._client.create_experiment(study, artifacts))

    def _own_runs(self, experiment_id: str) -> dict[str, Run]:
        """A server is asked for these alone, so that no colleague's work shifts the pages."""
        queries = [""]
        if not self._database:  # the name's random end needs no quoting
            queries = [f"tags.{_FOLDER} LIKE '%{self._folder.name[-8:]}'", f"tags.{_VERSION} = '1'"]
        found = (self.connection.search([experiment_id], query) for query in queries)
        return {run_id: run for runs in found for run_id, run in runs.items() if self._owns(run)}

    def _owns(self, run: Run) -> bool:
        tags, folder = run.data.tags, self._folder
        if _IDENTITY not in tags:
            return False
        if self._database:
            return tags.get(_FOLDER) in (folder.name, *folder.originals, None)
        if _FOLDER in tags:
            return tags[_FOLDER] == folder.name
        return tags.get(_USER) == self._user and run.info.run_id in self._exported_runs

    @cached_property
    def _exported_runs(self) -> set[str]:
        """A run of format 1 names no folder. On a server, only results/ shows that it is ours."""
        with suppress(InputError):
            fits = Results.read(self._root).fits
            return {*fits["run_id"], *fits["summary_run_id"]}
        return set()

    def _ensure(self, scored: ScoredCombination, record: RunRecord, parent: str = "") -> str:
        """The id of the one run that holds `record`."""
        digest = record.digest()
        place = {_FOLDER: self._folder.name, _CURRENT: "false" if self._only_adds else "true"}
        place |= {_PARENT: parent} if parent else {}
        tags = record.tags | place | {_NAME: record.name, _USER: self._user, _SOURCE: "dvc repro"}
        tags |= {_IDENTITY: record.identity, _DIGEST: digest, _VERSION: str(VERSION)}
        kept = None
        note: dict[str, str] = {}
        for run in self._unclaimed.pop((scored.combination.study, record.identity), []):
            has = run.data.tags
            if kept is None and has.get(_DIGEST) == digest:
                kept = run
            elif has.get(_CURRENT) == "true" or _is_unfinished(run):
                note |= {NOTE: has[NOTE]} if NOTE in has else {}
                # Any other tag may be a person's work.
                ours = {*tags, _DVC_EXPERIMENT, "missing_seeds"}
                self._retire(run, delete=ours.issuperset(has))
        if kept is None:
            return self._create(scored, record, tags | note)
        if _is_unfinished(kept):  # MLflow takes the same values twice
            self._fill(self.found.pop(kept.info.run_id).info.run_id, scored, record)
        changes = [RunTag(*tag) for tag in place.items() if tag not in kept.data.tags.items()]
        if changes and not self._only_adds:
            self._client.log_batch(kept.info.run_id, tags=changes, synchronous=True)
        return kept.info.run_id

    def _retire(self, run: Run, *, delete: bool) -> None:
        if self._only_adds:
            return
        if delete:
            with if_permitted():  # it takes MANAGE, and a colleague may have only EDIT
                return self._client.delete_run(run.info.run_id)
        if run.data.tags.get(_CURRENT) != "false":
            self._client.set_tag(run.info.run_id, _CURRENT, "false", synchronous=True)

    def _create(self, scored: ScoredCombination, record: RunRecord, tags: dict[str, str]) -> str:
        if name := os.environ.get("DVC_EXP_NAME"):
            tags = tags | {_DVC_EXPERIMENT: name}
        experiment_id = self.experiments[scored.combination.study]
        run_id = self._client.create_run(experiment_id, record.started, tags).info.run_id
        self._fill(run_id, scored, record)
        return run_id

    def _fill(self, run_id: str, scored: ScoredCombination, record: RunRecord) -> None:
        metrics = [
            Metric(key, value, record.ended, step) for (key, step), value in record.metrics.items()
        ]
        params = [Param(*pair) for pair in record.params.items()]
        self._client.log_batch(run_id, metrics, params, synchronous=True)
        if record.model:
            packaged = packaged_models(self._root, self._plan, scored.combination, record.model)
            with packaged as folder:
                self._client.log_artifacts(run_id, str(folder))
        self._client.set_terminated(run_id, record.status, record.ended)  # only now does it count


def _is_unfinished(run: Run) -> bool:
    return run.info.status == "RUNNING"


def _user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return "unknown"
