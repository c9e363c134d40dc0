"""Bringing MLflow in line with the store. Safe to repeat, and to cut short at any point."""

import getpass
import os
from collections import defaultdict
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
from dosa_pipeline.tracking.connection import TrackingConnection
from dosa_pipeline.tracking.database import ARTIFACTS
from dosa_pipeline.tracking.folder import FolderIdentity
from dosa_pipeline.tracking.models import packaged_models
from dosa_pipeline.tracking.records import (
    NOTE,
    VERSION,
    RunRecord,
    candidate_records,
    experiment_tags,
    fit_record,
    summary_record,
)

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
        The folder's runs by id, as they were when their experiment was opened.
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

    def log(self, scored: ScoredCombination) -> Logged:
        """Write what is missing or out of date of a combination that has a finished fit."""
        records = {fit.seed: fit_record(scored, fit) for fit in scored.fits}
        overview = summary_record(scored, [*records.values()])
        with self.connection.explained():
            self._open(scored.combination.study)
            summary = self._ensure(scored, overview, None)
            for candidate in candidate_records(scored, overview.started):
                self._ensure(scored, candidate, None)  # the UI would fold children out of sight
            seeds = {seed: self._ensure(scored, each, summary) for seed, each in records.items()}
        return Logged(summary, seeds)

    def finish(self) -> None:
        """After all is logged: runs that the studies no longer want stay, but say so."""
        with self.connection.explained():
            for runs in self._unclaimed.values():
                for run in runs:
                    self._retire(run, delete=_is_unfinished(run) and NOTE not in run.data.tags)
            if self._database:
                self._database.checkpoint()

    def _open(self, study: str) -> None:
        if study in self.experiments:
            return
        experiment = self._experiment(study)
        experiment_id = experiment.experiment_id
        for name, value in experiment_tags(self._plan.studies[study], experiment_id).items():
            if name not in experiment.tags:  # people can edit these in the UI
                self._client.set_experiment_tag(experiment_id, name, value)
        for run in filter(self._owns, self.connection.search([experiment_id])):
            if int(version := run.data.tags.get(_VERSION, VERSION)) > VERSION:
                raise InputError(
                    f"The MLflow experiment {study!r} has runs of format {version}, but "
                    f"this DOSA reads up to {VERSION}. Upgrade dosa-snn."
                )
            self.found[run.info.run_id] = run
            self._unclaimed[study, run.data.tags[_IDENTITY]].append(run)
        self.experiments[study] = experiment_id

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

    def _ensure(self, scored: ScoredCombination, record: RunRecord, parent: str | None) -> str:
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
            if kept is None and has.get(_DIGEST) == digest and not _is_unfinished(run):
                kept = run
            elif has.get(_CURRENT) == "true" or _is_unfinished(run):
                note |= {NOTE: has[NOTE]} if NOTE in has else {}
                # Any other tag may be a person's work.
                ours = {*tags, _DVC_EXPERIMENT, "missing_seeds"}
                self._retire(run, delete=ours.issuperset(has))
        if kept is None:
            return self._create(scored, record, tags | note)
        changes = [RunTag(*tag) for tag in place.items() if tag not in kept.data.tags.items()]
        if not self._only_adds:
            self._client.log_batch(kept.info.run_id, tags=changes, synchronous=True)
        return kept.info.run_id

    def _retire(self, run: Run, *, delete: bool) -> None:
        if self._only_adds:
            return
        if delete:
            self._client.delete_run(run.info.run_id)
        elif run.data.tags.get(_CURRENT) != "false":
            self._client.set_tag(run.info.run_id, _CURRENT, "false", synchronous=True)

    def _create(self, scored: ScoredCombination, record: RunRecord, tags: dict[str, str]) -> str:
        if name := os.environ.get("DVC_EXP_NAME"):
            tags = tags | {_DVC_EXPERIMENT: name}
        experiment_id = self.experiments[scored.combination.study]
        run_id = self._client.create_run(experiment_id, record.started, tags).info.run_id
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
        return run_id


def _is_unfinished(run: Run) -> bool:
    return run.info.status == "RUNNING"


def _user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return "unknown"
