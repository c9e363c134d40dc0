"""The recipe of `DOSAClassifier.recommended`; docs/method.md says how it was chosen."""

from typing import Any

RECOMMENDED: dict[str, Any] = {
    "n_layers": 1,
    "n_neurons": 256,
    "n_steps": 4,
    "encoder": "direct",
    "scaling": "auto",
    "hidden_bias": 0.5,
    "readout": "last",
    "loss": "bce",
    "output_bias": "prior",
    "dropout": 0.2,
    "input_dropout": 0.4,
    "weight_decay": 3.0,
    "schedule": "one_cycle",
    "learning_rate": 0.008,
    "n_epochs": 40,
    "batch_size": 32,
    "threshold_folds": 3,
}

# Distillation keeps old labels' thresholds valid. A strong decay would erase what a task does not
# train again.
FOR_TASKS: dict[str, Any] = {"old_labels": "soft", "weight_decay": 0.1}
