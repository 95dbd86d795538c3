"""Treats the highest and the lowest tenth of the values as outliers."""

import numpy as np


def run(values):
    low, high = np.quantile([value for value in values if value is not None], [0.1, 0.9])
    return {"values": [None if value is None else min(max(value, low), high) for value in values]}
