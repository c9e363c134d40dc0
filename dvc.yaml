# Run with `dvc repro`. Settings: params.yaml.
stages:
  fetch:
    desc: Check the settings; get and verify the data files.
    cmd: sh .dvc/dosa stage fetch
    always_changed: true  # so that a missing set is tried again, and an edited file is noticed
    deps:
      - params.yaml
    outs:
      - data/sources.json
  split:
    desc: Training and test rows, and the continual tasks.
    cmd: sh .dvc/dosa stage split
    deps:
      - data/sources.json  # has the checksums of the data files and of the code that splits them
    outs:
      - data/splits
  plan:
    desc: Take in the fits that were pulled, and list every wanted fit by its key.
    cmd: sh .dvc/dosa stage plan
    always_changed: true  # DVC cannot see users' modules, nor list data/packs, which train writes
    deps:
      - data/sources.json
      - data/splits
    params:
      - params.yaml:
    outs:
      - data/plan.json
  train:
    desc: Run the fits that the store lacks, with Ray Tune, and pack them for `dvc push`.
    cmd: sh .dvc/dosa stage train
    deps:
      - data/plan.json  # has the hashes of the code that the fits run
      - data/splits
      - params.yaml
      - store  # no output, or `dvc checkout` would delete the fits of an interrupted sweep
    outs:
      - data/packs: {persist: true}
      - data/trained.json
  collect:
    desc: Score the fits, log the scores to MLflow, and export what it then holds.
    cmd: sh .dvc/dosa stage collect
    always_changed: true  # DVC cannot see into MLflow
    deps:
      - data/plan.json
      - data/splits
      - data/trained.json
      - params.yaml
      - store
    outs:
      - results/fits.parquet: {persist: true}
      - results/plots.json: {persist: true}
      - results/provenance.json: {persist: true}
      - results/scores.parquet: {persist: true}
    metrics:
      - results/metrics.json: {persist: true}
  report:
    desc: Tables, figures and reports/index.html.
    cmd: sh .dvc/dosa stage report
    deps:
      - data/sources.json  # has DOSA's version, so that an upgrade renders anew
      - data/splits
      - results/fits.parquet
      - results/provenance.json
      - results/scores.parquet
      - store
      - dosa/_numerics/cost.py
      - dosa/_numerics/f1.py
      - dosa/datasets/catalogue.json
      - dosa/metrics.py
      - pipeline/dosa_pipeline/config.py
      - pipeline/dosa_pipeline/planning/metrics.py
      - pipeline/dosa_pipeline/report
      - pipeline/dosa_pipeline/stages/report.py
      - pipeline/dosa_pipeline/storage
    outs:
      - reports

plots:  # the templates are in .dvc/plots
  - by_method:
      template: by_method
      title: Final score by method
      x: method
      y: {results/plots.json: score}
  - by_task:
      template: by_task
      title: Score on all labels so far, after each task
      x: after_task
      y: {results/plots.json: score}
