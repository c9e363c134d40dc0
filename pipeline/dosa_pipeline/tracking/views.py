"""What MLflow's UI shows of a study: its description, and saved views of its runs."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from mlflow.entities import Experiment

from dosa_pipeline.planning.metrics import direction
from dosa_pipeline.tracking.records import NOTE, param_key, safe_key, validation_key

_KIND, _VIEW = "mlflow.experimentKind", "mlflow.sharedViewState."
_NAME_COLUMN = "attributes.`Run Name`"
_NAME_WIDTH, _WIDTH = 330, 125  # pixels


def experiment_tags(study: Mapping[str, Any], experiment: Experiment) -> dict[str, str]:
    """The UI opens on a page for language models, and hides metrics: link to the saved views.

    People can edit the description in the UI, so it only ever gains the link to a new view.
    """
    views, has = _views(study), experiment.tags
    page = f"#/experiments/{experiment.experiment_id}/runs?workflowType=machine_learning"
    note = has.get(NOTE, "")
    for name in views:
        link = f"[Show the {name}]({page}&viewStateShareKey={name})"
        if link not in note and not {NOTE, _VIEW + name} <= has.keys():
            note += f" · {link}" if page in note else f" {link}"
    if NOTE not in has and study["description"]:  # last, as the UI shows only the first line
        note += f" · {study['description'][:2000]}"
    tags = {_KIND: has.get(_KIND, "custom_model_development"), NOTE: note.strip()}
    return tags | {_VIEW + name: view for name, view in views.items()}


def _views(study: Mapping[str, Any]) -> dict[str, str]:
    headline = safe_key(study["headline"])
    varied = [f"params.`{param_key(name)}`" for name in _varied_names(study)]
    more = [f"metrics.`{name}`" for name in (f"{headline}_std", "micro_f1", "fit_seconds")]
    # The UI nests seeds under their summary only while it sorts by time, so they are left out.
    views = {"scores": _view("tags.level = 'summary'", headline, [*varied, *more])}
    if study["tune"]:
        score = validation_key(study["tune"]["metric"])
        columns = ["tags.`winner`", *varied, "metrics.`folds`"]
        views["search"] = _view("tags.level = 'candidate'", score, columns)
    return views


def _view(query: str, score: str, further: list[str]) -> str:
    """The current runs that match, with the best score on top and in the first column."""
    columns = [*dict.fromkeys([f"metrics.`{score}`", *further])]
    view = {
        "searchFilter": f"tags.current = 'true' and {query}",
        "orderByKey": columns[0],
        "orderByAsc": direction(score) < 0,
        "selectedColumns": columns,
        "columnOrder": [_NAME_COLUMN, *columns],
        "columnWidths": {_NAME_COLUMN: _NAME_WIDTH} | dict.fromkeys(columns, _WIDTH),
    }
    return json.dumps(view)


def _varied_names(study: Mapping[str, Any]) -> Iterator[str]:
    for grids in study["compare"].values():
        for grid in grids:
            yield from (name for name in grid if name != "one_at_a_time")
            yield from grid.get("one_at_a_time", ())
