"""The GRU as a network of `dosa.sequence_base`."""

import torch
from torch import Tensor, nn


class GRUNetwork(nn.Module):
    def __init__(
        self, n_channels: int, n_labels: int, n_layers: int, n_neurons: int, dropout: float
    ) -> None:
        super().__init__()
        self.state_size = n_layers * n_neurons
        self.gru = nn.GRU(n_channels, n_neurons, n_layers, dropout=dropout * (n_layers > 1))
        self.dropout = nn.Dropout(dropout)
        self.weight = nn.Parameter(
            torch.empty(n_neurons, n_labels).uniform_(-1, 1) / n_neurons**0.5
        )
        self.bias = nn.Parameter(torch.zeros(n_labels))

    def forward(self, inputs: Tensor, state: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        by_layer = state.unflatten(1, (self.gru.num_layers, -1)).transpose(0, 1).contiguous()
        hidden, by_layer = self.gru(inputs, by_layer)
        logits = self.dropout(hidden) @ self.weight + self.bias
        return logits, by_layer.transpose(0, 1).flatten(1), hidden[:, :, None]
