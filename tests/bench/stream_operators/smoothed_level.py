"""Puts a smoothed level in place of the last value, as heavily as would have forecast best so far."""

import numpy as np


def run(history, horizon):
    values = np.array(history[-600:])
    if len(values) < 2 * horizon + 10:
        return {"history": history}

    def levels(weight):
        found = [values[0]]
        for value in values[1:].tolist():
            found.append(found[-1] + weight * (value - found[-1]))
        return np.array(found)

    def error(level):
        return sum(np.abs(values[step:] - level[:-step]).mean() for step in range(1, horizon + 1))

    best = min(map(levels, (1, 0.7, 0.4, 0.2, 0.1, 0.05)), key=error)
    return {"history": [*history[:-1], best[-1]]}
