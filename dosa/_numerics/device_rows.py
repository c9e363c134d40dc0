"""Training rows on a device."""

from typing import TYPE_CHECKING

import numpy as np

from dosa._numerics.devices import Array, library_of, take_rows, upload
from dosa._numerics.rows import ScaledRows

if TYPE_CHECKING:
    import torch

_MOST_DENSE_CELLS = 2**24


class DeviceRows:
    """Gives dense batches of dense or sparse rows without asking the host."""

    def __init__(self, rows: ScaledRows, device: "torch.device | None") -> None:
        if rows.n_rows * len(rows.background) <= _MOST_DENSE_CELLS:  # they are quicker to take
            rows = rows.dense()
        self._is_sparse, self._n_features = rows.is_sparse, len(rows.background)
        self._slots = upload(np.arange(np.diff(rows.starts).max(initial=0)), device)
        self._values, self._starts, self._columns = (upload(array, device) for array in rows[:3])
        self._background = upload(np.pad(rows.background, (0, 1)), device)

    def __getitem__(self, indices: Array) -> Array:
        if not self._is_sparse:
            return take_rows(self._values.reshape(-1, self._n_features), indices)
        xp, rows = library_of(indices), indices.reshape(-1, 1)
        stored = self._starts[rows] + self._slots
        is_real = stored < self._starts[rows + 1]
        stored = stored * is_real
        # The slots that a short row does not fill land in a spare column.
        columns = xp.where(is_real, self._columns[stored], self._n_features)
        batch = xp.tile(self._background, (len(rows), 1))
        batch[xp.ones_like(rows).cumsum(0) - 1, columns] = self._values[stored]
        return batch.reshape(*indices.shape, -1)[..., :-1]
