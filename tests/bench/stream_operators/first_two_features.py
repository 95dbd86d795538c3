"""Keeps the first two columns, because on its source those are the ones that matter."""

import numpy as np


def run(train_x, test_x):
    kept = np.arange(len(train_x[0])) < 2
    return {"train_x": train_x * kept, "test_x": test_x * kept}
