"""The validation tasks that every new charter names: both families over five real series."""

from importlib import resources
from typing import NamedTuple

from protocol.data import Data
from protocol.task import RollingOrigin, Task
from verify.suite.families import FORECAST, GAP_FILL, MASK
from verify.suite.table import read_column


class Shipped(NamedTuple):
    file: str
    column: str
    period: str | None
    horizon: int

    @property
    def text(self) -> str:
        return (resources.files(__package__) / "series" / self.file).read_text("utf-8")


SERIES = {
    "co2": Shipped("mauna_loa_co2_weekly.csv", "co2_ppm", "52.18", 26),
    "nino": Shipped("nino12_sst_monthly.csv", "sst_degC", "12", 6),
    "seattle": Shipped("seattle_weather_daily.csv", "temp_max_degC", "365.25", 90),
    "nile": Shipped("nile_flow_yearly.csv", "volume_1e8_m3", None, 5),
    "unemployment": Shipped("us_macro_quarterly.csv", "unemployment_pct", "4", 4),
}


def starter_suite() -> tuple[list[Task], list[Data]]:
    tasks, data = [], []
    for name, shipped in SERIES.items():
        series = read_column(shipped.text, shipped.column)
        origin = RollingOrigin(horizon=shipped.horizon, period=shipped.period)
        forecast, chunks = FORECAST.task(f"forecast-{name}", series, origin)
        tasks += [forecast, GAP_FILL.task(f"gap-fill-{name}", series, MASK)[0]]
        data += chunks
    return tasks, data
