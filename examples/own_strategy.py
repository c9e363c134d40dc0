"""A strategy of your own. In params.yaml it is `estimator: own_strategy.Anchored`."""

from dosa import SEAClassifier, datasets, metrics
from dosa.continual import FineTuning, Strategy, class_incremental


class Anchored(Strategy):
    """Adds strength / 2 · ‖w − w_old‖² to the loss: EWC with every weight equally important."""

    def __init__(self, estimator, *, strength=0.1, random_state=None):
        super().__init__(estimator, random_state=random_state)
        self.strength = strength

    def learn(self, network, X, Y, rng):
        """`Y` has a column for each label so far, with NaN where this task does not show it."""
        old_weights = network.weights_ if self.n_tasks_ else {}
        penalty = {name: (self.strength, weights) for name, weights in old_weights.items()}
        network.fit_task(X, Y, self.label_names_, penalty=penalty)


if __name__ == "__main__":
    data = datasets.load("digits")
    network = SEAClassifier(n_layers=1, n_neurons=64, loss="fmm_balanced", n_epochs=20)
    for learner in (FineTuning(network, random_state=0), Anchored(network, random_state=0)):
        seen = []
        for task in class_incremental(data.Y_train, data.Y_test, tasks=3):
            learner.fit_task(data.X_train[task.rows], data.Y_train[task.rows][:, task.labels])
            seen += list(task.labels)
        X, Y = data.X_test[task.test_rows], data.Y_test[task.test_rows][:, seen]
        last_map = metrics.mean_average_precision(Y, learner.decision_function(X))
        print(f"{type(learner).__name__}: mAP {last_map:.3f}, macro F1 {learner.score(X, Y):.3f}")
