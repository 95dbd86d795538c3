"""Reads a user's data file as a sheet, a series, or samples. pandas loads with the first call."""

from __future__ import annotations

from array import array
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from node.updates.tables.sheet import Sheet

if TYPE_CHECKING:
    from node.updates.tables.samples import Samples, SampleTable
    from node.updates.tables.series import TimedSeries
    from protocol.api.tables import TidyTable


def read_sheet(name: str, content: bytes, column: str | None = None, *, is_series: bool = False) -> Sheet:
    """`column` tells the header from a title."""
    from node.updates.tables.formats import sheet_of

    return sheet_of(name, content, column, is_series)


def read_tidy(files: Mapping[str, bytes]) -> list[TidyTable]:
    """Each file as plain CSV, with a profile of its columns."""
    from node.updates.tables.tidy import tidied

    return tidied(files)


def series_in(sheet: Sheet, column: str | None) -> TimedSeries:
    """With no column named, it reads the only one that holds numbers."""
    from node.updates.tables.series import series_of

    return series_of(sheet, column)


def read_timed_series(name: str, content: bytes, column: str | None) -> TimedSeries:
    return series_in(read_sheet(name, content, column, is_series=True), column)


def read_series(name: str, content: bytes, column: str | None) -> tuple[str, array[float]]:
    """Returns the column's name and its values, oldest first, with NaN for a gap."""
    series = read_timed_series(name, content, column)
    return series.name, array("d", series.values.tobytes())


def read_samples(
    name: str,
    content: bytes,
    target: str,
    features: list[str] | None = None,
    *,
    as_classes: bool = False,
    with_unanswered: bool = True,
    without: Sequence[str] = (),
) -> Samples:
    """With no features named, every column is one, but for those that `without` names."""
    from node.updates.tables.samples import samples_of

    sheet = read_sheet(name, content, target)
    return samples_of(sheet, target, features, without, as_classes, with_unanswered)


def packed(samples: Samples) -> SampleTable:
    """The columns of numbers and of a few categories, with a feature for each category."""
    from node.updates.tables.samples import table_of

    return table_of(samples)


def read_table(
    name: str,
    content: bytes,
    target: str,
    features: list[str] | None = None,
    *,
    as_classes: bool = False,
    with_unanswered: bool = False,
) -> SampleTable:
    """A row with no target is dropped. `with_unanswered` keeps it, with NaN for the target."""
    return packed(
        read_samples(name, content, target, features, as_classes=as_classes, with_unanswered=with_unanswered)
    )
