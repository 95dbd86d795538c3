"""The mean of a Gaussian process, with the length and the noise that make the known values likeliest."""

import numpy as np


def run(values):
    known = np.array([index for index, value in enumerate(values) if value is not None])
    seen = np.array([values[index] for index in known])
    centred, apart = seen - seen.mean(), np.abs(np.arange(len(values))[:, None] - known)
    fits = []
    for length in (2, 4, 8, 16, 48):
        smooth = (1 + 3**0.5 * apart / length) * np.exp(-(3**0.5) * apart / length)
        sizes, axes = np.linalg.eigh(smooth[known])
        along = axes.T @ centred
        for noise in (1e-4, 1e-3, 0.01, 0.03, 0.1, 0.3, 1, 3):
            weights = along / (sizes + noise)
            surprise = len(known) * np.log(along @ weights + 1e-300) + np.log(sizes + noise).sum()
            fits.append((surprise, smooth @ (axes @ weights)))
    filled = seen.mean() + min(fits, key=lambda fit: fit[0])[1]
    filled[known] = seen
    return {"filled": filled}
