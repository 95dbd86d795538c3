"""Right for noise about a fixed level, and wrong for a trend or a season."""


def run(history, horizon):
    return {"forecast": [sum(history) / len(history)] * horizon}
