import os
from pathlib import Path

import dosa_pipeline
import numpy as np
from dosa_pipeline.execution.fitting import fit
from dosa_pipeline.planning.fits import Fits
from dosa_pipeline.planning.plan import Plan
from platformdirs import user_cache_path

import dosa


def test_a_worker_that_cannot_see_the_project_gives_the_scores_of_a_local_fit(
    study, namespaces, monkeypatch, capsys
):
    study.configure(
        seeds=[0],
        methods={
            "probe": {"estimator": "probe.Probe", "args": {"control": str(study.control)}},
            "dosa": {"estimator": "dosa.DOSAClassifier", "args": {"n_epochs": 2}},
        },
        studies={
            "both": {
                "datasets": ["digits"],
                "limits": {"seconds": 600},  # so each fit has a process that must find the code
                # A probe trains only once the other has begun, so each node must run one.
                "compare": {"probe": {"name": ["a", "b"]}, "dosa": {"n_layers": [0, 1, 2, 3]}},
            }
        },
    )
    study.here("fetch", "split", "plan")
    study.order("hold-a-0", "hold-b-0")
    odd = study.home / "odd_versions" / "spikingjelly-0.1.dist-info"
    odd.mkdir(parents=True)
    (odd / "METADATA").write_text("Name: spikingjelly\nVersion: 0.1\n")
    # The script changes HOME. Compiled kernels may stay shared: they are keyed by their source.
    study.env["XDG_CACHE_HOME"] = os.fspath(user_cache_path())
    hidden = [study.root, *dosa.__path__, *dosa_pipeline.__path__]
    script = Path(__file__).with_name("two_nodes.sh")
    sweep = study.start(*namespaces, "sh", script, study.home, *hidden)
    sweep.until(lambda: len(study.starts()) == 2)
    study.order()
    assert "(10.0.0.2) has other versions: spikingjelly 0.1" in sweep.wait()

    plan, nodes = Plan.read(study.root), set()
    fits = Fits(study.root, plan.studies, plan.datasets)
    monkeypatch.syspath_prepend(study.root)
    for job in fits.jobs(plan.combinations, done=set()):
        ((_, local),) = fit(job, fits.data["digits"].take(job.cut), [0])
        remote = study.store.read(job.fits[0])
        assert np.array_equal(remote.scores[0], local.scores[0])
        nodes.add(remote.provenance["node"])
    assert len(nodes) == 2
    study.here("plan", "train")  # back on the laptop
    assert "Trained 0 fit(s)" in capsys.readouterr().out
