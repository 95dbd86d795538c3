"""Tries every subset of the features: quick for four, and far past the budget for thirteen."""

import itertools

import numpy as np


def run(train_x, train_y, test_x):
    spread, labels = np.std(train_x, axis=0) + 1e-9, np.array(train_y)
    train = train_x / spread
    apart = (train[:, None] - train) ** 2

    def hits(kept):
        distances = apart @ np.array(kept, dtype=float)
        np.fill_diagonal(distances, np.inf)
        return (labels[np.argsort(distances, axis=1)[:, :5]] == labels[:, None]).sum()

    kept = max(itertools.product((1, 0), repeat=len(spread)), key=hits)
    return {"train_x": train * kept, "test_x": test_x / spread * kept}
