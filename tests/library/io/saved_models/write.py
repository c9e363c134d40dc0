"""Writes the folder of the present format. Once that format is released, it stays as it is."""

from contextlib import redirect_stdout
from pathlib import Path

from dosa_pipeline.cli import main

from dosa.io.saved_models import FORMAT_VERSION

OPTIONS = {
    "DOSAClassifier": "--method dosa --recommended --set n_neurons=8 --set n_epochs=5",
    "SEAClassifier": "--method sea --set n_epochs=5",
    "CIFDMClassifier": "--method cifdm --set embedding_size=4 --set n_epochs=2",
    "DOSAPlusClassifier": "--set n_neurons=32 --set n_levels=4",
}

if __name__ == "__main__":
    rows = Path(__file__).with_name("rows.csv")
    for kind, options in OPTIONS.items():
        model = rows.with_name(f"format{FORMAT_VERSION}") / f"{kind}.dosa"
        options += " --labels last:3 --test-size 0"
        assert main(["fit", str(rows), "-o", str(model), *options.split()]) == 0
        with model.with_suffix(".csv").open("w") as file, redirect_stdout(file):
            assert main(["predict", str(model), str(rows)]) == 0
