"""Writes a release's folder of fixtures. Run it once, with that release installed."""

import gzip
import pickle
from itertools import product
from pathlib import Path

import numpy as np
from scipy import sparse

import dosa

HEROES = {"A wizard": "fantasy", "The sheriff's SON": "western", "宇宙の船長": "scifi"}
DEEDS = {"falls in love 💘": "romance", "hunts a killer": "crime", "หนีผี": "horror"}
PLACES = ["at home", "at night, at sea", "in winter", "far away"]


def write(folder):
    folder.mkdir(exist_ok=True)
    rows = [
        f'"{hero} {deed} {place} no{n}",{1990 + n},{"ab"[n % 2]},{HEROES[hero]}|{DEEDS[deed]}'
        for n, (hero, deed, place) in enumerate(product(HEROES, DEEDS, PLACES))
    ]
    (folder / "films.csv").write_text("\n".join(["plot,year,studio,genres", *rows, ""]), "utf-8")
    films = dosa.datasets.read(folder / "films.csv", tags="genres", text="plot")
    model = dosa.DOSAPlusClassifier(n_neurons=64, random_state=0).fit(films.X_train, films.Y_train)
    dosa.save_model(model, folder / "films.dosa", preprocessor=films.preprocessor)
    (folder / "Preprocessor.pkl.gz").write_bytes(gzip.compress(pickle.dumps(films.preprocessor)))
    X = films.preprocessor.transform(folder / "films.csv")
    sparse.save_npz(folder / "features.npz", X)
    np.save(folder / "scores.npy", model.decision_function(X))


if __name__ == "__main__":  # pytest imports this file too, in search of doctests
    write(Path(__file__).with_name(dosa.__version__))
