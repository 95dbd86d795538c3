"""Moves predictions a fifth of the way to the mean, which suits only answers that are mostly noise."""

import numpy as np


def run(train_y, predictions):
    return {"predictions": 0.8 * np.array(predictions) + 0.2 * np.mean(train_y)}
