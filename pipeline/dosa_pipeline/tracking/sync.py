"""Bringing MLflow in line with the store. Safe to repeat, and to cut short at any point."""

import getpass
import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from mlflow import MlflowClient
from mlflow.entities import Metric, Param, Run
from mlflow.exceptions import MlflowException
from requests import RequestException
from sqlalchemy.exc import SQLAlchemyError

from dosa._utils.errors import InputError
from dosa_pipeline.evaluation.outcomes import Outcome
from dosa_pipeline.planning.plan import Plan
from dosa_pipeline.tracking import server_uri, without_passwords
from dosa_pipeline.tracking.database import Database
from dosa_pipeline.tracking.models import packaged_model
from dosa_pipeline.tracking.records import (
    VERSION,
    Record,
    experiment_tags,
    fit_record,
    summary_record,
)

_IDENTITY, _DIGEST, _VERSION = "dosa.identity", "dosa.digest", "dosa.format"
_PARENT, _USER = "mlflow.parentRunId", "mlflow.user"
_CURRENT = "current"


class ServerAway(Exception):
    """The tracking server did not do as asked. Nothing is lost, since the store has it all."""


@dataclass(frozen=True)
class Logged:
    """The runs of one combination."""

    summary: str
    seeds: dict[int, str]


@dataclass(frozen=True)
class _Found:
    run_id: str
    digest: str | None  # None if it was left unfinished
    parent: str | None
    current: str | None


class Tracker:
    """Gives each study an experiment, each fit a run, and each combination a summary run.

    Runs that people made, and on a server other users' runs, are left alone.
    """

    def __init__(self, root: Path, plan: Plan) -> None:
        self._root, self._plan, self._server = root, plan, server_uri()
        self._database = None if self._server else Database(root)
        self._user = _user()
        self.experiments: dict[str, str] = {}
        self._unclaimed: dict[str, dict[str, list[_Found]]] = {}  # by study and identity
        with self._explained():
            if self._database:
                self._database.prepare(lambda uri: MlflowClient(uri).search_experiments())
            self._client = MlflowClient(self._database.uri if self._database else self._server)

    def log(self, outcome: Outcome) -> Logged:
        """Write what is missing or out of date of a combination that has a finished fit."""
        records = {fit.seed: fit_record(outcome, fit) for fit in outcome.fits}
        with self._explained():
            self._open(outcome.combination.study)
            summary = self._ensure(outcome, summary_record(outcome, [*records.values()]), None)
            seeds = {seed: self._ensure(outcome, each, summary) for seed, each in records.items()}
        return Logged(summary, seeds)

    def finish(self) -> None:
        """After all is logged: runs that the studies no longer want stay, but say so."""
        with self._explained():
            for study in self._unclaimed.values():
                for run in (run for runs in study.values() for run in runs):
                    if run.digest is None:
                        self._client.delete_run(run.run_id)
                    elif run.current != "false":
                        self._client.set_tag(run.run_id, _CURRENT, "false")
            if self._database:
                self._database.checkpoint()

    def _open(self, study: str) -> None:
        if study in self.experiments:
            return
        experiment = self._client.get_experiment_by_name(study)
        if experiment is None:
            artifacts = self._database.artifacts if self._database else None
            created = self._client.create_experiment(study, artifacts)
            experiment = self._client.get_experiment(created)
        experiment_id = experiment.experiment_id
        if experiment.lifecycle_stage == "deleted":  # it still holds the name
            self._client.restore_experiment(experiment_id)
        description = self._plan.studies[study]["description"]
        for name, value in experiment_tags(description, experiment_id).items():
            if name not in experiment.tags:  # people can edit these in the UI
                self._client.set_experiment_tag(experiment_id, name, value)
        self._unclaimed[study] = self._find(study, experiment_id)
        self.experiments[study] = experiment_id

    def _find(self, study: str, experiment_id: str) -> dict[str, list[_Found]]:
        found = defaultdict(list)
        for run in self._search(experiment_id):
            tags = run.data.tags
            if _IDENTITY not in tags or (self._server and tags.get(_USER) != self._user):
                continue
            if int(tags.get(_VERSION, VERSION)) > VERSION:
                raise InputError(
                    f"The MLflow experiment {study!r} has runs of format {tags[_VERSION]}, but "
                    f"this DOSA reads up to {VERSION}. Upgrade dosa-snn."
                )
            digest = tags.get(_DIGEST) if run.info.status == "FINISHED" else None
            entry = _Found(run.info.run_id, digest, tags.get(_PARENT), tags.get(_CURRENT))
            found[tags[_IDENTITY]].append(entry)
        return found

    def _search(self, experiment_id: str) -> Iterator[Run]:
        page = self._client.search_runs([experiment_id])
        yield from page
        while page.token:
            page = self._client.search_runs([experiment_id], page_token=page.token)
            yield from page

    def _ensure(self, outcome: Outcome, record: Record, parent: str | None) -> str:
        """The id of the one finished run that holds `record`."""
        digest = record.digest()
        candidates = self._unclaimed[outcome.combination.study].pop(record.identity, [])
        kept = next((run for run in candidates if run.digest == digest), None)
        for run in candidates:
            if run != kept:
                self._client.delete_run(run.run_id)
        if kept is None:
            return self._create(outcome, record, digest, parent)
        if kept.parent != parent:
            self._client.set_tag(kept.run_id, _PARENT, parent)
        if kept.current != "true":
            self._client.set_tag(kept.run_id, _CURRENT, "true")
        return kept.run_id

    def _create(self, outcome: Outcome, record: Record, digest: str, parent: str | None) -> str:
        tags = record.tags | ({_PARENT: parent} if parent else {})
        tags |= {_IDENTITY: record.identity, _DIGEST: digest, _VERSION: str(VERSION)}
        tags |= {_USER: self._user, _CURRENT: "true", "mlflow.source.name": "dvc repro"}
        experiment_id = self.experiments[outcome.combination.study]
        if self._database and not record.model:
            return self._database.add_run(experiment_id, replace(record, tags=tags), self._user)
        run = self._client.create_run(experiment_id, record.started, tags, record.name)
        run_id = run.info.run_id
        self._client.log_batch(
            run_id,
            [
                Metric(key, value, record.ended, step)
                for (key, step), value in record.metrics.items()
            ],
            [Param(*pair) for pair in record.params.items()],
            synchronous=True,
        )
        if record.model:
            packaged = packaged_model(self._root, self._plan, outcome.combination, record.model)
            with packaged as folder:
                self._client.log_artifacts(run_id, str(folder), "model")
        self._client.set_terminated(run_id, end_time=record.ended)  # last: only now does it count
        return run_id

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (MlflowException, RequestException, SQLAlchemyError, sqlite3.Error) as error:
            cause = without_passwords(str(error).strip().partition("\n")[0])[:300]
            if self._database is None:
                raise ServerAway(cause) from None
            raise InputError(
                f"Cannot use {self._database.path}: {cause}\nIf the disk has room and no other "
                "program holds the file, delete it: `dvc repro` rebuilds it with no refit."
            ) from None


def _user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return "unknown"
