"""Centres the answers, to which no predictor here is sensitive."""

import numpy as np


def run(train_y, test_x):
    return {"train_y": train_y - np.mean(train_y), "offsets": [np.mean(train_y)] * len(test_x)}
