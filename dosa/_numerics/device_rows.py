"""Training rows on a device."""

import numpy as np
import torch
from torch import Tensor, nn

from dosa._numerics.rows import ScaledRows


class DeviceRows:
    """Gives dense batches of dense or sparse rows without asking the host."""

    def __init__(self, rows: ScaledRows, device: torch.device) -> None:
        self._is_dense = len(rows.starts) == 0
        self._slots = torch.arange(int(np.diff(rows.starts).max(initial=0)), device=device)
        self._values, self._starts, self._columns, self._background = (
            torch.from_numpy(array).to(device) for array in rows
        )

    def __getitem__(self, indices: Tensor) -> Tensor:
        n_features = len(self._background)
        if self._is_dense:
            return nn.functional.embedding(indices, self._values.view(-1, n_features))
        stored = self._starts[indices].unsqueeze(-1) + self._slots
        is_real = stored < self._starts[indices + 1].unsqueeze(-1)
        stored = stored * is_real
        # The slots that a short row does not fill land in a spare column.
        columns = torch.where(is_real, self._columns[stored].long(), n_features)
        batch = nn.functional.pad(self._background, (0, 1)).expand(*indices.shape, -1)
        return batch.scatter(-1, columns, self._values[stored])[..., :n_features]
