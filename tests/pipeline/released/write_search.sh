#!/bin/sh
# Writes search.tar.xz: a search of synthetic data, in a study folder as commit 254f01e leaves it.
#     unshare --map-root-user --mount --uts sh write_search.sh ENVIRONMENT_OF_254f01e
# MLflow records the folder's path, the host and the user, so the namespaces give it neutral ones.
set -eu
archive=$(cd "$(dirname "$0")" && pwd)/search.tar.xz
export PATH="$1/bin:$PATH" LOGNAME=researcher USER=researcher
mount -t tmpfs none /mnt
hostname localhost
mkdir /mnt/study && cd /mnt/study

python - <<'END'
import numpy as np

X = np.random.default_rng(0).random((60, 3)).round(2)
header = "a,b,c,sky,sea,sand"
np.savetxt("coast.csv", np.hstack([X, X > 0.5]), "%g", ",", header=header, comments="")
END
dosa init . --data coast.csv --labels last:3
cat >params.yaml <<'END'
seeds: [0, 1]
datasets:
  coast: {path: coast.csv, labels: "last:3"}
methods:
  ridge: {estimator: sklearn.linear_model.RidgeClassifier}
studies:
  search:
    datasets: [coast]
    tune: {search: optuna, num_samples: 4, scheduler: asha, folds: 2}
    compare: {ridge: {alpha: {loguniform: [0.1, 100]}}}
ray: {in_process: true}
END
dvc repro collect
rm -rf .git .dvc/cache .dvc/tmp .dosa/collected
tar --create --xz --owner 0 --group 0 --numeric-owner --file "$archive" .
