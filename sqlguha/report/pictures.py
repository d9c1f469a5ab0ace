"""A rule's picture, as a Vega-Lite chart: drawn here for a file, and by the browser in a report."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from sqlguha.errors import InputError
from sqlguha.report.files import replacing
from sqlguha.report.formats import printable

_BLUE, _GREY, _ORANGE = "#2a6fb0", "#cfd6dd", "#e08a2e"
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
    "title": "Share of rows",
}
_LEGEND = {"orient": "top", "labelLimit": 300}
CHARTS: dict[str, dict[str, Any]] = {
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
}
FIELDS = ("part", "row", "column", "count", "place")


class Picture(NamedTuple):
    chart: str
    cells: list[tuple[Any, ...]]
    """Each has the `FIELDS`."""

    def table(self) -> tuple[list[str], list[list[Any]]]:
        rows: dict[str, list[Any]] = {}
        for part, row, _, count, _ in self.cells:
            rows.setdefault(f"{part}: {row}" if part else row, []).append(count)
        columns = list(dict.fromkeys(column for _, _, column, *_ in self.cells))
        return ["", *columns], [[name, *counts] for name, counts in rows.items()]


def of_rule(procedure: str, row: Mapping[str, Any], counts: Sequence[tuple[Any, ...]]) -> Picture:
    """`counts` has the side, category, column category and count of each cell of a distribution."""
    sets = [row.get("first_set", "these rows"), row.get("second_set", "for comparison, all")]
    chart, cells = "fourfold", list[tuple[Any, ...]]()
    if procedure == "correl":
        chart, cells = (
            "correlation",
            [("", f"{row['x']} and {row['y']}", "coefficient", row["coefficient"])],
        )
    elif "row_attribute" in row:
        chart, two = "table", procedure == "sdkl"
        cells = [(sets[side - 1] * two, down, across, n) for side, down, across, n in counts]
    elif "attribute" in row:
        chart, cells = "histogram", [("", sets[side - 1], name, n) for side, name, _, n in counts]
    else:
        names = ["before", "after"] if procedure == "ac4ft" else sets
        for side, name in zip("12", names, strict=True) if "a1" in row else [("", "")]:
            for cell, i in zip("abcd", (0, 0, 1, 1), strict=True):
                label = f"{name}: " * bool(name) + ["rows that meet “if”", "other rows"][i]
                outcome = "“then” holds" if cell in "ac" else "it does not"
                cells.append(("", label, outcome, row[cell + side]))
    return Picture(chart, [(*cell, place) for place, cell in enumerate(cells)])


def _spec(picture: Picture, title: str) -> dict[str, Any]:
    cells = ([printable(x) if isinstance(x, str) else x for x in cell] for cell in picture.cells)
    values = [dict(zip(FIELDS, cell, strict=True)) for cell in cells]
    heading = {"text": printable(title), "anchor": "start", "fontSize": 12}
    return CHARTS[picture.chart] | {"data": {"values": values}, "title": heading}


def svg(picture: Picture, title: str) -> str:
    import vl_convert

    return vl_convert.vegalite_to_svg(_spec(picture, title))


def save(picture: Picture, title: str, file: str | PathLike[str]) -> None:
    import vl_convert

    suffix = Path(file).suffix.lower()
    if suffix not in (".png", ".svg", ".pdf"):
        raise InputError(f"Cannot draw to {file}. Give a name that ends in .png, .svg or .pdf.")
    drawn = svg(picture, title)
    with replacing(file) as draft:
        if suffix == ".svg":
            draft.write_text(drawn, "utf-8")
        else:
            draft.write_bytes(
                vl_convert.svg_to_png(drawn, 2)
                if suffix == ".png"
                else vl_convert.svg_to_pdf(drawn)
            )
