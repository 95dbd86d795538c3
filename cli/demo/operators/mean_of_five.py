"""Plausible: averaging removes noise. It also lags behind every trend and season."""


def run(history, horizon, period):
    return {"forecast": [sum(history[-5:]) / 5] * horizon}
