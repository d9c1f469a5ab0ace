"""A rule's picture, as a Vega-Lite chart: drawn here for a file, and by the browser in a report."""

import math
import textwrap
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from sqlguha.errors import InputError
from sqlguha.render.files import File, output_path, replacing
from sqlguha.render.formats import printable

_BLUE = "#2a6fb0"
_GREY = "#cfd6dd"
_ORANGE = "#e08a2e"
_ROW = {"field": "row", "type": "nominal", "sort": None, "title": None, "axis": {"labelLimit": 260}}
_COLUMN = {"field": "column", "type": "nominal", "sort": None, "title": None}
_TIPS = [{"field": "row"}, {"field": "column"}, {"field": "count", "format": ","}]
_SHARES = [
    {"joinaggregate": [{"op": "sum", "field": "count", "as": "total"}], "groupby": ["part", "row"]},
    {"calculate": "datum.total ? datum.count / datum.total : 0", "as": "share"},
]
_SHARE = {
    "field": "share",
    "type": "quantitative",
    "axis": {"format": "%"},
    "title": "Share",
}
_AMOUNT = "format(datum.count, abs(datum.count) < 1e4 ? ',.5~r' : ',.0f')"
_LEGEND = {"orient": "top", "labelLimit": 300}
CHARTS: dict[str, dict[str, object]] = {
    "fourfold": {
        "width": 380,
        "height": {"step": 44},
        "transform": [*_SHARES, {"calculate": "datum.place % 2 ? 1 : 0", "as": "end"}],
        "encoding": {"y": _ROW, "tooltip": _TIPS},
        "layer": [
            {
                "mark": "bar",
                "encoding": {
                    "x": _SHARE | {"scale": {"domain": [0, 1]}},
                    "color": _COLUMN | {"scale": {"range": [_ORANGE, _GREY]}, "legend": _LEGEND},
                    "order": {"field": "place"},
                },
            },
            {
                "mark": {
                    "type": "text",
                    "align": {"expr": "datum.end ? 'right' : 'left'"},
                    "dx": {"expr": "datum.end ? -5 : 5"},
                },
                "encoding": {
                    "x": {"field": "end", "type": "quantitative"},
                    "text": {"field": "count", "format": ","},
                },
            },
        ],
    },
    "histogram": {
        "width": 440,
        "height": 200,
        "transform": _SHARES,
        "mark": "bar",
        "encoding": {
            "x": _COLUMN | {"axis": {"labelAngle": -30}},
            "xOffset": {"field": "row", "sort": None},
            "y": _SHARE,
            "color": _ROW | {"scale": {"range": [_BLUE, _GREY]}, "legend": _LEGEND},
            "tooltip": _TIPS,
        },
    },
    "table": {
        "transform": _SHARES,
        "facet": {"field": "part", "sort": None, "title": None},
        "spec": {
            "width": {"step": 52},
            "height": {"step": 26},
            "encoding": {"x": _COLUMN | {"axis": {"labelAngle": -30}}, "y": _ROW},
            "layer": [
                {
                    "mark": "rect",
                    "encoding": {
                        "color": {
                            "field": "share",
                            "type": "quantitative",
                            "title": "Share of its row",
                            "legend": {"format": "%"},
                            "scale": {"domain": [0, 1], "range": ["#f4f8fc", "#6aa5d8"]},
                        }
                    },
                },
                {"mark": "text", "encoding": {"text": {"field": "count", "format": ","}}},
            ],
        },
    },
    "correlation": {
        "width": 380,
        "height": {"step": 44},
        "mark": {"type": "bar", "color": _BLUE},
        "encoding": {
            "y": _ROW,
            "x": {
                "field": "count",
                "type": "quantitative",
                "scale": {"domain": [-1, 1]},
                "title": "Rank correlation",
            },
        },
    },
    "amounts": {
        "width": 380,
        "height": {"step": 36},
        "encoding": {
            "y": _ROW,
            "x": {"field": "count", "type": "quantitative", "title": None},
            "tooltip": _TIPS,
        },
        "layer": [
            {
                "mark": "bar",
                "encoding": {"color": _COLUMN | {"scale": {"range": [_BLUE]}, "legend": _LEGEND}},
            },
            {
                "transform": [
                    {"calculate": "max(datum.count, 0)", "as": "end"},
                    {"calculate": _AMOUNT, "as": "amount"},
                ],
                "mark": {"type": "text", "align": "left", "dx": 5},
                "encoding": {
                    "x": {"field": "end", "type": "quantitative"},
                    "text": {"field": "amount"},
                },
            },
        ],
    },
}
_CAPTION_WIDTH = 100


class Count(NamedTuple):
    """A cell of a rule's histogram or K×L table."""

    side: int
    """1, or 2 for the rule's second table."""
    category: str
    column_category: str | None
    rows: int


class Cell(NamedTuple):
    """A datum of a chart. The `CHARTS` refer to these fields."""

    part: str
    row: str
    column: str
    count: float  # type: ignore[assignment]  # it hides the method of tuples, which no one needs
    place: int


class Picture(NamedTuple):
    chart: str
    """One of the `CHARTS`."""
    cells: list[Cell]

    def table(self) -> tuple[list[str], list[list[object]]]:
        """The same figures, as the columns and the rows of a text table."""
        rows: dict[str, list[object]] = {}
        for cell in self.cells:
            name = f"{cell.part}: {cell.row}" if cell.part else cell.row
            rows.setdefault(name, [name]).append(cell.count)
        columns = dict.fromkeys(cell.column for cell in self.cells)
        return ["", *columns], list(rows.values())


def _numbered(chart: str, cells: Sequence[tuple[str, str, str, float]]) -> Picture:
    return Picture(chart, [Cell(*cell, place) for place, cell in enumerate(cells)])


def of_fourfolds(tables: Mapping[str, Sequence[int]], unit: str) -> Picture:
    """Each table has its a, b, c and d. One that stands alone needs no name."""
    cells = []
    for name, (a, b, c, d) in tables.items():
        for group, holds, fails in (f"{unit}s that meet “if”", a, b), (f"other {unit}s", c, d):
            label = f"{name}: {group}" if name else group
            cells += [("", label, "“then” holds", holds), ("", label, "it does not", fails)]
    return _numbered("fourfold", cells)


def of_histograms(counts: Sequence[Count], sides: Sequence[str]) -> Picture:
    """`sides` names each of the rule's histograms."""
    cells = [("", sides[one.side - 1], one.category, one.rows) for one in counts]
    return _numbered("histogram", cells)


def of_tables(counts: Sequence[Count], sides: Sequence[str]) -> Picture:
    cells = [
        (sides[one.side - 1], one.category, one.column_category or "", one.rows) for one in counts
    ]
    return _numbered("table", cells)


def of_correlation(x: str, y: str, coefficient: float) -> Picture:
    return _numbered("correlation", [("", f"{x} and {y}", "coefficient", coefficient)])


def of_amounts(title: str, bars: Mapping[str, float | None]) -> Picture:
    """`title` says what the amounts are of. One that is undefined gets no bar."""
    cells = [
        ("", name, title, value)
        for name, value in bars.items()
        if value is not None and math.isfinite(value)
    ]
    return _numbered("amounts", cells)


def svg(picture: Picture, title: str, caption: Sequence[str]) -> str:
    """The `caption` has the sentences without which the picture could mislead."""
    import vl_convert

    values = []
    for cell in picture.cells:
        part, row, column = map(printable, (cell.part, cell.row, cell.column))
        values.append(cell._replace(part=part, row=row, column=column)._asdict())
    lines = [line for text in caption for line in textwrap.wrap(printable(text), _CAPTION_WIDTH)]
    heading = {
        "text": printable(title),
        "subtitle": lines,
        "anchor": "start",
        "fontSize": 12,
        "subtitleFontSize": 11,
    }
    chart = CHARTS[picture.chart] | {"data": {"values": values}, "title": heading}
    return vl_convert.vegalite_to_svg(chart)


def save(picture: Picture, title: str, caption: Sequence[str], file: File) -> None:
    import vl_convert

    suffix = output_path(file).suffix.lower()
    if suffix not in (".png", ".svg", ".pdf"):
        raise InputError(f"Cannot draw to {file}. Give a name that ends in .png, .svg or .pdf.")
    drawn = svg(picture, title, caption)
    with replacing(file) as draft:
        if suffix == ".svg":
            draft.write_text(drawn, "utf-8")
        elif suffix == ".png":
            draft.write_bytes(vl_convert.svg_to_png(drawn, 2))
        else:
            draft.write_bytes(vl_convert.svg_to_pdf(drawn))
