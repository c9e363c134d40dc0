"""A penalty on the hidden spikes. In params.yaml it is `estimator: spike_penalty.Frugal`."""

from dosa import SEAClassifier, datasets
from dosa.continual import Strategy


class Frugal(Strategy):
    """Adds `strength` times each hidden layer's spike rate to the loss of a row."""

    def __init__(self, estimator, *, strength=1.0, random_state=None):
        super().__init__(estimator, random_state=random_state)
        self.strength = strength

    def step(self, step):
        outputs = step.run(step.X)
        rates = sum(spikes.mean(dim=(0, 2)).sum() for spikes in outputs.spikes)
        return step.loss(outputs) + self.strength * rates


if __name__ == "__main__":
    data = datasets.load("digits")
    network = SEAClassifier.recommended(n_neurons=64, n_epochs=5, threshold_folds=0)
    for strength in (0, 3):
        learner = Frugal(network, strength=strength, random_state=0).fit(data.X_train, data.Y_train)
        spikes = learner.count_operations(data.X_test)["spikes"]
        score = learner.score(data.X_test, data.Y_test)
        print(f"strength {strength}: {spikes:.0f} spikes a row, macro F1 {score:.3f}")
