"""A companion that has the fused kernels compiled while Ray starts.

The workers would do it themselves, but later, and nobody would see them say so.
"""

from dosa_pipeline.execution.companion import end_with_parent

if __name__ == "__main__":
    end_with_parent()
    from dosa import DOSAClassifier

    rows = [[0], [1]]
    DOSAClassifier(n_epochs=1).fit(rows, rows).predict(rows)
