"""`/v1/tables/read`: data files as people save them, rewritten as plain CSV and described."""

from typing import Annotated, Literal

from pydantic import Field

from protocol.api.common import Message
from protocol.api.papers import SentFile

MAX_TABLES = 16
# A category that is rarer than this might point to one person.
MIN_DESCRIBED_ROWS = 5
MAX_DESCRIBED_LABELS = 16


class TablesRequest(Message):
    files: Annotated[
        list[SentFile],
        Field(min_length=1, max_length=MAX_TABLES, description="The end of each path tells its format."),
    ]


class ColumnProfile(Message):
    """What code must know of a column. It quotes no single row."""

    name: str
    kind: Literal["number", "category", "text", "date", "identifier", "empty"]
    missing: int = Field(description="How many of its cells are empty.")
    unit: str = Field(default="", description="What stood beside each number, such as `%`.")
    is_whole: bool = False
    span: tuple[float, float] | None = Field(
        default=None, description="Round numbers between which the values lie. For dates, years."
    )
    labels: list[str] = Field(
        default=[], description=f"Its commonest categories, if each has {MIN_DESCRIBED_ROWS} rows or more."
    )
    other_labels: int = Field(default=0, description="How many other different texts it holds.")


class TidyTable(Message):
    csv: str = Field(description="With a header, commas, decimal points, ISO dates and coded identifiers.")
    rows: int
    columns: list[ColumnProfile]
    notes: list[str] = Field(description="What was left out, changed or assumed. They may quote the file.")


class TidyTables(Message):
    tables: list[TidyTable]
