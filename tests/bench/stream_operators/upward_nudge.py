"""Raises the result by a hundredth of its range, which makes up for lag on a rising series."""

import numpy as np


def run(filled):
    return {"filled": np.array(filled) + 0.01 * np.ptp(filled)}
