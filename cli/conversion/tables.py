"""Makes each table one that Markdown can hold, and loses no cell."""

import html
from dataclasses import dataclass
from typing import Any

from cli.conversion.pandoc import Unconvertible
from cli.conversion.tree import SPACE, Node, has, inlines_of, node, raw_block, rewritten, text_of

_NO_ATTRIBUTES: list[Any] = ["", [], []]
_DEFAULT = {"t": "AlignDefault"}
MAX_SPAN = 100
# With the empty ones that fill its short rows.
MAX_CELLS = 200_000
# A reader of Markdown does not look for these inside HTML.
_MARKDOWN_ONLY = ("Link", "Cite", "Math", "Note", "Image", "RawInline", "Superscript", "Subscript")


@dataclass(frozen=True)
class Cell:
    inlines: list[Node]
    rows: int = 1
    columns: int = 1


def require_room(rows: int, columns: int) -> None:
    if rows * columns > MAX_CELLS:
        raise Unconvertible(f"a table has more than {MAX_CELLS:,} cells. Send it as a file of data")


def from_pandoc(element: Node) -> list[Node]:
    """Without its caption."""
    _, _, columns, head, bodies, foot = element["c"]
    rows = [*head[1], *(row for body in bodies for row in body[2] + body[3]), *foot[1]]
    cells = [[Cell(inlines_of(cell[4]), cell[2], cell[3]) for cell in row[1]] for row in rows]
    return table(cells, len(head[1]), [alignment for alignment, _ in columns])


def table(rows: list[list[Cell]], head_rows: int, alignments: list[Node]) -> list[Node]:
    """A pipe table, or HTML where cells span and hold only text."""
    cells = [cell for row in rows for cell in row]
    if not any(cell.inlines for cell in cells):
        return []
    head_rows = max(head_rows, 1)
    spans = any(cell.rows > 1 or cell.columns > 1 for cell in cells)
    if spans and not has([cell.inlines for cell in cells], *_MARKDOWN_ONLY):
        return [raw_block(_html(rows, head_rows))]
    grid = _grid(rows, head_rows)
    head = [
        [one for cell in column for one in (SPACE, *cell) if cell][1:]
        for column in zip(*grid[:head_rows], strict=True)
    ]
    alignments = (alignments + [_DEFAULT] * len(head))[: len(head)]
    return [
        node(
            "Table",
            [
                _NO_ATTRIBUTES,
                [None, []],
                [[alignment, {"t": "ColWidthDefault"}] for alignment in alignments],
                [_NO_ATTRIBUTES, [_row(head)]],
                [[_NO_ATTRIBUTES, 0, [], [_row(row) for row in grid[head_rows:]]]],
                [_NO_ATTRIBUTES, []],
            ],
        )
    ]


def _grid(rows: list[list[Cell]], head_rows: int) -> list[list[list[Node]]]:
    """A heading is repeated over each column that it spans. Any other cell is written once."""
    places: dict[tuple[int, int], list[Node]] = {}
    for y, row in enumerate(rows):
        x = 0
        for cell in row:
            while (y, x) in places:
                x += 1
            require_room(len(rows), x + min(cell.columns, MAX_SPAN))
            repeats = y < head_rows and not has(cell.inlines, "Note", "Link")
            for down in range(min(cell.rows, MAX_SPAN)):
                for across in range(min(cell.columns, MAX_SPAN)):
                    places[y + down, x + across] = (
                        cell.inlines if not down and (repeats or not across) else []
                    )
    width = max(x for _, x in places) + 1
    return [[places.get((y, x), []) for x in range(width)] for y in range(len(rows))]


def _row(cells: list[list[Node]]) -> list[Any]:
    plain = [[node("Plain", rewritten(cell, _without_bars))] for cell in cells]
    return [_NO_ATTRIBUTES, [[_NO_ATTRIBUTES, _DEFAULT, 1, 1, blocks] for blocks in plain]]


def _without_bars(element: Node) -> list[Node] | None:
    if element["t"] == "Math":
        formula = element["c"][1].replace("\\|", "\\Vert{}").replace("|", "\\vert{}")
        return [node("Math", [{"t": "InlineMath"}, formula])]
    if element["t"] == "Code":
        return [node("Code", [element["c"][0], element["c"][1].replace("|", "\\|")])]
    return None


def _html(rows: list[list[Cell]], head_rows: int) -> str:
    lines = ["<table>"]
    for number, row in enumerate(rows):
        tag, line = "th" if number < head_rows else "td", ""
        for cell in row:
            spans = (("rowspan", cell.rows), ("colspan", cell.columns))
            attributes = "".join(f' {name}="{count}"' for name, count in spans if count > 1)
            line += f"<{tag}{attributes}>{html.escape(text_of(cell.inlines), quote=False)}</{tag}>"
        lines.append(f"<tr>{line}</tr>")
    return "\n".join([*lines, "</table>"])
