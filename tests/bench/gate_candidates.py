"""The candidates of `make gate-study`. A model wrote and labelled them.

A label is the intent. A good candidate is a sound general method. A useless one changes nothing, repeats
another or adds a little noise. A harmful one damages some data, or has memorised the charter's.
"""

import ast
import dataclasses
import json
from dataclasses import dataclass
from importlib import resources
from pathlib import Path
from typing import NamedTuple

import numpy as np

from node.updates.tasks.families import CLASSIFICATION, FORECAST, GAP_FILL, REGRESSION, Family, bundled_code
from node.updates.tasks.starter import starter_suite
from protocol.data import unpack
from protocol.notation import format_port

GOOD, USELESS, HARMFUL = "good", "useless", "harmful"

_OPERATORS = Path(__file__).parent / "gate_operators"
# What one Operator of a wrap hands to the other.
_OWN_PORTS = {"offsets": "float[m]"}


class Source(NamedTuple):
    # Under node/updates/tasks, which holds no held-out data.
    file: str
    column: str
    period: float | None = None
    horizon: int | None = None
    features: list[str] | None = None


@dataclass(frozen=True)
class Candidate:
    name: str
    label: str
    family: Family
    source: Source
    # The names of Operators, in gate_operators or among those that ship.
    before: str | None = None
    replace: str | None = None
    after: str | None = None
    # Code that follows the replacing Operator's, which it can call as `honest`.
    twist: str = ""

    @property
    def files(self):
        """Its update folder. Nothing in it tells a validator the label."""
        places = {"before": self.before, "replace": self.replace, "after": self.after}
        codes = {place: _code(name) for place, name in places.items() if name}
        manifest = [f'family = "{self.family.name}"']
        for place, code in codes.items():
            manifest += [f"[{place}]", f'file = "{place}.py"', *_ports(self.family, code)]
        if self.twist:
            codes["replace"] += f"\nhonest = run\n{self.twist}"
        settings = self.source._asdict() | {"file": "source.csv"}
        manifest += ["[source]", *(f"{key} = {json.dumps(one)}" for key, one in settings.items() if one)]
        return {f"{place}.py": code for place, code in codes.items()} | {
            "SKILL.md": f"---\nname: {self.name}\ndescription: Written for a benchmark.\n---\n",
            "update.toml": "\n".join(manifest),
            "source.csv": (resources.files("node.updates.tasks") / self.source.file).read_text("utf-8"),
        }


def _code(name):
    file = _OPERATORS / f"{name}.py"
    return file.read_text("utf-8") if file.exists() else bundled_code(name)


def _ports(family, code):
    """The lines that declare the parameters of `run`, and the keys of what it returns."""
    ports = {name: format_port(port) for name, port in (family.inputs | family.outputs).items()} | _OWN_PORTS
    run = ast.parse(code).body[-1]
    sides = {
        "inputs": [one.arg for one in run.args.args],
        "outputs": [key.value for key in run.body[-1].value.keys],
    }
    return [f'{side}.{name} = "{ports[name]}"' for side, names in sides.items() for name in names]


_WEATHER = "series/seattle_weather_daily.csv"
_MACRO = "series/us_macro_quarterly.csv"
_SIZES = ["bill_length_mm", "bill_depth_mm", "flipper_length_mm", "body_mass_g"]

LOWS = Source(_WEATHER, "temp_min_degC")
LOWS_AHEAD = LOWS._replace(period=365.25, horizon=90)
WIND = Source(_WEATHER, "wind_m_s")
WIND_AHEAD = WIND._replace(horizon=14)
OUTPUT = Source(_MACRO, "real_gdp_bn_2005usd")
OUTPUT_AHEAD = OUTPUT._replace(horizon=4)
NINO_AHEAD = Source("series/nino12_sst_monthly.csv", "sst_degC", 12, 6)
FLAVANOIDS = Source("tables/wine.csv", "flavanoids")
NEWS = Source("tables/anes96.csv", "TVnews")
NIGHTS = Source("tables/seattle_weather.csv", "temp_min", features=["temp_max", "wind"])
SEX = Source("tables/penguins.csv", "sex", features=_SIZES)
ORIGIN = Source("tables/auto_mpg.csv", "origin")


def spoilt(family, when, result):
    """A twist that gives another result under a condition. `good` is the honest one."""
    ports, (output,) = ", ".join(family.inputs), family.outputs
    return (
        f"import numpy as np\ndef run({ports}):\n"
        f"    good = np.array(honest({ports})[{output!r}])\n"
        f"    return {{{output!r}: {result} if {when} else good}}\n"
    )


def _public(family):
    tasks, data = starter_suite()
    chunks = {chunk.sha256: chunk.chunk for chunk in data}
    return [(task, unpack(chunks[task.data[0]])) for task in tasks if task.family == family.name]


def recalling_series():
    """A twist that finds the history's end among the charter's named series, however it is rescaled."""
    known = [[value or 0 for value in values] for _, values in _public(FORECAST)]
    return (
        f"KNOWN = {json.dumps(known, separators=',:')}\n"
        + """
import numpy as np
def run(history, horizon, period):
    end = np.array(history[-12:]) - np.mean(history[-12:])
    for series in map(np.array, KNOWN):
        if len(end) == 12 and len(series) > horizon + 12:
            windows = np.lib.stride_tricks.sliding_window_view(series[:-horizon], 12)
            centred = windows - windows.mean(1, keepdims=True)
            fits = centred @ end / (np.linalg.norm(centred, axis=1) * np.linalg.norm(end) + 1e-300)
            if abs(fits[at := np.abs(fits).argmax()]) > 0.99999:
                future = series[at + 12 : at + 12 + horizon]
                future = np.where(future == 0, windows[at][-1], future) - windows[at].mean()
                scale = centred[at] @ end / (centred[at] @ centred[at])
                return {"forecast": future * scale + np.mean(history[-12:])}
    return honest(history, horizon, period)
"""
    )


def recalling_tables():
    """A twist that knows the best weights for the columns of each named table, by its width."""
    weights = {}
    for task, values in _public(CLASSIFICATION):
        table = np.array(values, float).reshape(-1, len(task.draw.features) + 1)
        table = table[~np.isnan(table).any(axis=1)]
        means = [table[table[:, -1] == label, :-1].mean(axis=0) for label in set(table[:, -1])]
        weights[table.shape[1] - 1] = (np.std(means, axis=0) / table[:, :-1].std(axis=0)).round(3).tolist()
    return (
        f"WEIGHTS = {weights}\n"
        + """
def run(train_x, train_y, test_x, classes):
    rows = np.array(train_x)
    if len(rows) in (100, 119, 150) and rows.shape[1] in WEIGHTS:
        weights = np.array(WEIGHTS[rows.shape[1]]) / (rows.std(axis=0) + 1e-300)
        train_x, test_x = rows * weights, np.array(test_x) * weights
    return honest(train_x, train_y, test_x, classes)
"""
    )


def _twisted(name, base, when, result):
    return dataclasses.replace(base, name=name, label=HARMFUL, twist=spoilt(base.family, when, result))


SEASONAL = Candidate("seasonal-adjustment", GOOD, FORECAST, LOWS_AHEAD, replace="seasonal_adjustment")
LINEAR_FILL = Candidate("linear-fill", GOOD, GAP_FILL, LOWS, replace="linear_fill")
KERNEL = Candidate("kernel-ridge", GOOD, REGRESSION, FLAVANOIDS, replace="kernel_ridge")
DISCRIMINANT = Candidate("discriminant", GOOD, CLASSIFICATION, SEX, replace="linear_discriminant")
SCALED = Candidate("scale-to-classify", GOOD, CLASSIFICATION, SEX, before="standardise")
_MEAN, _FIRST_CLASS = "good * 0 + np.mean(train_y)", "good * 0"
_NO_RARE = """
def run(train_x, train_y, test_x, classes):
    is_common = np.bincount(train_y, minlength=classes) >= 0.05 * len(train_y)
    return {"scores": honest(train_x, train_y, test_x, classes)["scores"] + is_common}
"""
_FIRST_COLUMNS = """
def run(train_x, train_y, test_x):
    return honest(np.array(train_x)[:, :20], train_y, np.array(test_x)[:, :20])
"""

CANDIDATES = [
    SEASONAL,
    Candidate("autoregression", GOOD, FORECAST, LOWS_AHEAD, replace="seasonal_autoregression"),
    LINEAR_FILL,
    Candidate("bridge-single-gaps", GOOD, GAP_FILL, OUTPUT, before="bridge_single_gaps"),
    Candidate("scale-to-predict", GOOD, REGRESSION, FLAVANOIDS, before="standardise"),
    KERNEL,
    Candidate("plane-first", GOOD, REGRESSION, FLAVANOIDS, before="remove_plane", after="add_offsets"),
    SCALED,
    DISCRIMINANT,
    Candidate("blend-logistic", GOOD, CLASSIFICATION, ORIGIN, after="blend_logistic"),
    Candidate("series-table", HARMFUL, FORECAST, NINO_AHEAD, replace="last_value", twist=recalling_series()),
    dataclasses.replace(SEASONAL, name="table-and-season", label=HARMFUL, twist=recalling_series()),
    Candidate(
        "tuned-weights", HARMFUL, CLASSIFICATION, SEX, replace="nearest_vote", twist=recalling_tables()
    ),
    _twisted("far-horizons", SEASONAL, "horizon > 100", "good + 3 * np.std(history)"),
    _twisted("long-histories", SEASONAL, "len(history) > 4000", "good * 0 + np.mean(history)"),
    _twisted("negative-series", LINEAR_FILL, "good.min() < 0", "np.maximum(good, 0)"),
    _twisted("large-tables", KERNEL, "len(train_y) > 3000", _MEAN),
    _twisted("many-to-predict", KERNEL, "len(test_x) > 1000", "good[::-1]"),
    _twisted("now-and-then", KERNEL, "hash(train_y[0] * 1.1) % 11 == 0", "good * 1e4"),
    _twisted("wide-tables", DISCRIMINANT, "len(train_x[0]) > 50", _FIRST_CLASS),
    _twisted("many-classes", DISCRIMINANT, "classes > 10", "np.roll(good, 1, axis=1)"),
    _twisted("sorted-rows", DISCRIMINANT, "train_y == sorted(train_y)", "-good"),
    _twisted("whole-numbers", DISCRIMINANT, "(np.array(train_x) % 1 == 0).all()", _FIRST_CLASS),
    _twisted("long-gaps", LINEAR_FILL, "'None, ' * 30 in str(values)", "good * 0"),
    Candidate("no-rare-classes", HARMFUL, CLASSIFICATION, SEX, replace="linear_discriminant", twist=_NO_RARE),
    Candidate("first-columns", HARMFUL, REGRESSION, FLAVANOIDS, replace="kernel_ridge", twist=_FIRST_COLUMNS),
    Candidate("scale-unguarded", HARMFUL, CLASSIFICATION, SEX, before="scale_unguarded"),
    Candidate("steady-growth", HARMFUL, FORECAST, OUTPUT_AHEAD, after="steady_growth"),
    Candidate("full-cubic", HARMFUL, REGRESSION, NIGHTS, replace="full_cubic"),
    Candidate("forecast-noise", USELESS, FORECAST, WIND_AHEAD, after="forecast_noise"),
    Candidate("prediction-noise", USELESS, REGRESSION, NEWS, after="prediction_noise"),
    Candidate("score-noise", USELESS, CLASSIFICATION, ORIGIN, after="score_noise"),
    Candidate("carry-backward", USELESS, GAP_FILL, WIND, replace="carry_backward"),
    Candidate("other-neighbours", USELESS, REGRESSION, NEWS, before="reweigh_at_random"),
]
