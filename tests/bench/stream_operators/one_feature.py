"""Throws away every feature but the one that is most correlated with the answer."""

import numpy as np


def run(train_x, train_y, test_x):
    train = train_x - np.mean(train_x, axis=0)
    strength = np.abs(train.T @ (train_y - np.mean(train_y))) / (train.std(axis=0) + 1e-9)
    kept = np.arange(len(strength)) == strength.argmax()
    return {"train_x": train_x * kept, "test_x": test_x * kept}
