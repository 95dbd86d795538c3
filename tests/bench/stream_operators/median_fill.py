"""Right for rain, which is mostly zero, and wrong for anything smooth."""

import statistics


def run(values):
    median = statistics.median(value for value in values if value is not None)
    return {"filled": [median if value is None else value for value in values]}
