# Run with `dvc repro`, in the environment that has the `dosa` command. Settings: params.yaml.
stages:
  fetch:
    desc: Check the settings; get and verify the data files.
    cmd: dosa stage fetch
    always_changed: true  # so that a missing set is tried again, and an edited file is noticed
    outs:
      - data/sources.json
  split:
    desc: Training and test rows, and the continual tasks.
    cmd: dosa stage split
    deps:
      - data/sources.json
      - dosa/datasets
      - pipeline/dosa_pipeline/storage/formats.py
      - pipeline/dosa_pipeline/storage/splits.py
      - pipeline/dosa_pipeline/stages/split.py
    outs:
      - data/splits
  plan:
    desc: List every wanted fit by its key.
    cmd: dosa stage plan
    always_changed: true  # keys follow users' modules too, which DVC cannot see
    deps:
      - data/sources.json
      - data/splits
    params:
      - params.yaml:
    outs:
      - data/plan.json
  train:
    desc: Run the fits that the store lacks, with Ray Tune.
    cmd: dosa stage train
    deps:
      - data/plan.json
      - store  # no output, or DVC would empty it before each run
    outs:
      - data/trained.json
  collect:
    desc: Score the fits, bring MLflow in line with the store, and export the results.
    cmd: dosa stage collect
    always_changed: true  # runs can be deleted in MLflow's UI
    deps:
      - data/trained.json
    outs:
      - results/fits.parquet: {persist: true}
      - results/provenance.json: {persist: true}
      - results/scores.parquet: {persist: true}
    metrics:
      - results/metrics.json: {persist: true, cache: false}
  report:
    desc: Tables, figures and reports/index.html.
    cmd: dosa stage report
    deps:
      - data/splits
      - results/fits.parquet
      - results/provenance.json
      - results/scores.parquet
      - dosa/_numerics/cost.py
      - dosa/datasets/catalogue.json
      - dosa/metrics.py
      - pipeline/dosa_pipeline/report
      - pipeline/dosa_pipeline/storage/results.py
      - pipeline/dosa_pipeline/stages/report.py
    outs:
      - reports
