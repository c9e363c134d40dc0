"""What release 0.2.0 made of text stays as it was. Its folder is never rewritten."""

import gzip
import pickle
from pathlib import Path

import numpy as np
from scipy import sparse

import dosa

FOLDER = Path(__file__).with_name("0.2.0")


def test_a_pickled_preprocessor_gives_the_same_features():
    fitted = pickle.loads(gzip.decompress((FOLDER / "Preprocessor.pkl.gz").read_bytes()))
    recorded = sparse.load_npz(FOLDER / "features.npz").toarray()
    np.testing.assert_allclose(fitted.transform(FOLDER / "films.csv").toarray(), recorded, 1e-6)
    assert len(fitted.feature_names) == len(fitted.feature_kinds) == recorded.shape[1]


def test_a_saved_text_model_scores_as_recorded_and_can_be_saved_again(tmp_path):
    dosa.save_model(dosa.load_model(FOLDER / "films.dosa"), tmp_path / "films.dosa")
    for folder in FOLDER, tmp_path:
        model = dosa.load_model(folder / "films.dosa")
        scores = model.decision_function(model.preprocessor_.transform(FOLDER / "films.csv"))
        np.testing.assert_allclose(scores, np.load(FOLDER / "scores.npy"), rtol=1e-4, atol=1e-4)
