#!/bin/sh
# Writes study.tar.xz: a study folder as commit 165f0e5 leaves it, from synthetic data.
#     unshare --map-root-user --mount --uts sh write_study.sh ENVIRONMENT_OF_165f0e5
# MLflow records the folder's path, the host and the user, so the namespaces give it neutral ones.
set -eu
archive=$(cd "$(dirname "$0")" && pwd)/study.tar.xz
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
dosa init . --data coast.csv --labels last:3 --tasks 2
cat >params.yaml <<'END'
seeds: [0, 1]
datasets:
  coast: {path: coast.csv, labels: "last:3", tasks: 2}
methods:
  dosa: {estimator: dosa.DOSAClassifier, args: {n_layers: 1, n_neurons: 6, n_epochs: 40, learning_rate: 0.02}}
  plus: {estimator: dosa.DOSAPlusClassifier, args: {n_neurons: 8}}
studies:
  comparison: {datasets: [coast], compare: {dosa: {}}}
  continual: {datasets: [coast], protocol: continual, compare: {plus: {}}}
mlflow: {log_models: true}
END
dvc repro
rm -rf .git .dvc/cache .dvc/tmp .dosa reports
tar --create --xz --owner 0 --group 0 --numeric-owner --file "$archive" .
