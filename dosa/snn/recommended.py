"""The recipe of `DOSAClassifier.recommended`; docs/method.md says how it was chosen."""

RECOMMENDED = {
    "n_layers": 1,
    "n_neurons": 256,
    "n_steps": 4,
    "encoder": "direct",
    "scaling": "auto",
    "hidden_bias": 1.0,
    "readout": "last",
    "loss": "bce",
    "output_bias": "prior",
    "dropout": 0.4,
    "input_dropout": 0.2,
    "weight_decay": 0.1,
    "schedule": "one_cycle",
    "learning_rate": 0.002,
    "n_epochs": 30,
    "batch_size": 64,
    "threshold_folds": 3,
}
