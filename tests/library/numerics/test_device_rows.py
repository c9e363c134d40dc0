import numpy as np
import pytest
import torch
from scipy import sparse

from dosa._numerics import device_rows
from dosa._numerics.rows import scaled_rows
from dosa._numerics.scaling import Scaler


@pytest.mark.parametrize("device", [None, torch.device("cpu")], ids=["numpy", "torch"])
@pytest.mark.parametrize("scaling", ["none", "zscore"])
def test_rows_that_stay_sparse_give_the_dense_batches(monkeypatch, device, scaling):
    monkeypatch.setattr(device_rows, "_MOST_DENSE_CELLS", 0)
    X = sparse.random_array((30, 40), density=0.05, format="csr", rng=0)
    scaler, indices = Scaler.fit(X, scaling), np.arange(30)[::-1].reshape(2, 15).copy()
    rows = scaled_rows(X, scaler)
    assert rows.is_sparse
    found = device_rows.DeviceRows(rows, device)[torch.tensor(indices) if device else indices]
    np.testing.assert_allclose(found, scaler.transform(X.toarray())[indices], atol=1e-6)
