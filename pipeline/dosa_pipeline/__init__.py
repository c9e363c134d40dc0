"""The study: settings, sweep, tracking and report. Private, apart from the `dosa` command."""

from dosa._utils import old_names

old_names.serve(
    {
        "dosa_pipeline.cluster": "dosa_pipeline.execution.cluster",
        "dosa_pipeline.combinations": "dosa_pipeline.planning.combinations",
        "dosa_pipeline.commands": "dosa_pipeline.cli.commands",
        "dosa_pipeline.companion": "dosa_pipeline.execution.companion",
        "dosa_pipeline.export": "dosa_pipeline.tracking.export",
        "dosa_pipeline.fits": "dosa_pipeline.planning.fits",
        "dosa_pipeline.formats": "dosa_pipeline.storage.formats",
        "dosa_pipeline.keys": "dosa_pipeline.planning.keys",
        "dosa_pipeline.machine": "dosa_pipeline.execution.machine",
        "dosa_pipeline.outcomes": "dosa_pipeline.evaluation.scorer",
        "dosa_pipeline.plan": "dosa_pipeline.planning.plan",
        "dosa_pipeline.planning.recipes": "dosa_pipeline.planning.specs",
        "dosa_pipeline.planning.recipes:Recipe": "dosa_pipeline.planning.specs:EstimatorSpec",
        "dosa_pipeline.progress": "dosa_pipeline.execution.progress",
        "dosa_pipeline.recipes": "dosa_pipeline.planning.specs",
        "dosa_pipeline.recipes:Recipe": "dosa_pipeline.planning.specs:EstimatorSpec",
        "dosa_pipeline.rehearsal": "dosa_pipeline.execution.rehearsal",
        "dosa_pipeline.results": "dosa_pipeline.storage.results",
        "dosa_pipeline.scaffold": "dosa_pipeline.cli.scaffold",
        "dosa_pipeline.scoring": "dosa_pipeline.evaluation.scoring",
        "dosa_pipeline.splits": "dosa_pipeline.storage.splits",
        "dosa_pipeline.store": "dosa_pipeline.storage.store",
        "dosa_pipeline.training": "dosa_pipeline.execution.fitting",
        "dosa_pipeline.tuning": "dosa_pipeline.planning.tuning",
        "dosa_pipeline.warm_up": "dosa_pipeline.execution.warm_up",
    }
)
