"""Divides by the square of how common a class is, which overcorrects for imbalance."""

import numpy as np


def run(train_y, classes, scores):
    weighted = scores / (np.bincount(train_y, minlength=classes) + 1.0) ** 2
    return {"scores": weighted / weighted.sum(axis=1, keepdims=True)}
