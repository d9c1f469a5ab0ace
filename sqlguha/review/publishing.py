"""One HTML page for a run, which needs nothing but a browser."""

import json
import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

from sqlguha.report import pictures
from sqlguha.report.pages import render
from sqlguha.review import words
from sqlguha.store.listings import LISTINGS
from sqlguha.store.loading import StoredRun

_EXPORTS = "window.vegaEmbed = vegaEmbed;"
MEANINGS = {
    "rows": "how many rows bear the rule out",
    "support": "their share of all rows",
    "confidence": "how often “then” holds where “if” does",
    "lift": "how many times more often that is than usual",
    "coefficient": "from −1 (opposite order) to 1 (the same order)",
    "confidence1": "how often “then” holds where “if” does, in the first table",
    "confidence2": "the same in the second",
    "gap": "how far the two tables are apart, from 0 to 1",
    "distance": "the share of rows that lie otherwise than in the whole source",
    "score": "how much the weighted categories are raised",
    "chi_square": "how far the counts are from independence",
    "cramers_v": "dependence, from 0 to 1",
    "kendall": "from −1 (opposite order) to 1 (the same order)",
}
"""The measures that a report can show."""


def page(
    run: StoredRun,
    facts: Mapping[str, Any],
    rows: Sequence[Mapping[str, Any]],
    counts: Mapping[str, list[tuple[Any, ...]]],
    attributes: Sequence[tuple[Any, ...]],
    selection: str,
) -> str:
    """`rows` are from the procedure's view, and `facts` is the run's row of `runs`."""
    import vl_convert

    listing, fourfold = LISTINGS[run.procedure], LISTINGS[run.procedure].view == "rules"
    shown = [name for name in listing.shown.split(", ") if name in MEANINGS]
    measures = list(dict.fromkeys(["rows", *["support"] * fourfold, listing.compared, *shown]))
    places = {f"r{key:016x}": place for place, key in enumerate(run.keys.tolist())}
    rules = []
    for row in rows:
        cedents = words.cedents_of(run.rules, places[row["rule_id"]])
        used = {x.attribute.name for own in cedents.values() for clause in own for x in clause}
        figures = {**row, "rows": sum(row[name] for name in listing.size.split(" + "))}
        interval = words.wilson(row["a"], row["a"] + row["b"]) if fourfold else ()
        rules.append(
            {
                "id": row["rule_id"],
                "text": row["rule"],
                "if": words.of_cedent([*cedents["antecedent"], *cedents["condition"]])
                if fourfold
                else None,
                "then": words.of_cedent(cedents["succedent"]) if fourfold else None,
                "words": words.sentence(run.procedure, cedents, row),
                "interval": " to ".join(map(words.percent, interval)),
                "attributes": sorted({*used, *run.subjects, *(row[k] for k in "xy" if k in row)}),
                "values": [_finite(figures[name]) for name in measures],
                "picture": pictures.of_rule(run.procedure, row, counts.get(row["rule_id"], [])),
            }
        )
    data = {
        "rules": rules,
        "measures": measures,
        "axes": ["support", "confidence", "lift"] if fourfold else ["rows", listing.compared],
        "charts": pictures.CHARTS,
        "fields": pictures.FIELDS,
    }
    quantifiers = run.task.get("quantifiers", {})
    return render(
        "report.html",
        run=facts,
        data=data,
        fourfold=fourfold,
        selection=selection,
        meanings={name: MEANINGS[name] for name in measures},
        attributes=attributes,
        thresholds=[f"{n.replace('_', ' ')}: {json.dumps(x)}" for n, x in quantifiers.items()],
        task=json.dumps(run.task, indent=1, ensure_ascii=False),
        charting=re.sub("<(?=/script|!--)", r"\\x3c", vl_convert.javascript_bundle(_EXPORTS)),
    )


def _finite(value: float | None) -> float | None:
    return value if value is not None and math.isfinite(value) else None
