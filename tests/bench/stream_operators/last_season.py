"""Repeats the last season once, which is too few values where the horizon is longer."""


def run(history, horizon, period):
    return {"forecast": history[-round(period or 1) :][:horizon]}
