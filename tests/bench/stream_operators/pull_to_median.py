"""Moves the result a quarter of the way to its median."""

import numpy as np


def run(filled):
    return {"filled": 0.75 * np.array(filled) + 0.25 * np.median(filled)}
