"""A training step of your own. In params.yaml it is `estimator: feature_distillation.Distilled`."""

from dosa import SEAClassifier, datasets
from dosa.continual import FineTuning, Strategy, class_incremental


class Distilled(Strategy):
    """Keeps the hidden features near those of the network from before the task."""

    def __init__(self, estimator, *, strength=1.0, random_state=None):
        super().__init__(estimator, random_state=random_state)
        self.strength = strength

    def step(self, step):
        if not step.n_old:  # the first task has nothing to keep
            return step.loss(step.run(step.X))
        new, old = step.run_with_old(step.X)
        drift = (new.features - old.features).square().mean(dim=1).sum()
        return step.loss(new) + self.strength * drift


if __name__ == "__main__":
    data = datasets.load("digits")
    network = SEAClassifier(n_layers=1, n_neurons=64, loss="fmm_balanced", n_epochs=10, n_steps=4)
    for learner in (FineTuning(network, random_state=0), Distilled(network, random_state=0)):
        seen = []
        for task in class_incremental(data.Y_train, data.Y_test, tasks=3):
            learner.fit_task(data.X_train[task.rows], data.Y_train[task.rows][:, task.labels])
            seen += list(task.labels)
        score = learner.score(data.X_test, data.Y_test[:, seen])
        print(f"{type(learner).__name__}: macro F1 {score:.3f}")
