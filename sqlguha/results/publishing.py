"""One HTML page for a run, which needs nothing but a browser.

The page is made to be passed on. So it is built from the chosen rules and from counts, and is
never handed the task, the run's notes or name, or the source's description, which can quote
folders, hosts, SQL and the values of any column.
"""

import json
import math
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import PureWindowsPath
from typing import NamedTuple

from sqlguha.errors import plural
from sqlguha.procedures.base import Procedure
from sqlguha.render import pictures, words
from sqlguha.render.account import CASES, Account, RunFacts
from sqlguha.render.pages import render
from sqlguha.render.phrases import JOINING_THE_REST
from sqlguha.results import sentences
from sqlguha.results.accounts import accounts_of, facts_of
from sqlguha.results.findings import Finding, told, warning
from sqlguha.results.judging import task_of
from sqlguha.store.loading import StoredJson, StoredRun
from sqlguha.store.reader import Reader

_RULES = 5_000
_MOST_DRAWN_CELLS = 500_000
_ATTRIBUTES = 60
_CATEGORIES = 8
_FILES = 3
_EXPORTS = "window.vegaEmbed = vegaEmbed;"
_ROWS_MEANING = "the size of the group that it is about, or of the two that it compares"
_CASE_MEANINGS = {
    "secured": "its confidence with blanks filled in against the rule",
    "optimistic": "its confidence with blanks filled in to favour the rule",
}
_BLANKS = {
    "known": "Each one's figures count only the {unit}s where all its attributes are known.",
    "delete": "Each one's figures leave out the {unit}s where a blank leaves it undecided.",
    "false": "A blank counts as being in no category.",
    "secured": "The figures are those observed, on the {unit}s that decide each rule. The "
    "thresholds and the order go by the worst case, with blanks filled in against the rule.",
    "optimistic": "The figures are those observed, on the {unit}s that decide each rule. The "
    "thresholds and the order go by the best case, with blanks filled in to favour the rule.",
}


class _UsedAttribute(NamedTuple):
    name: str
    categories: str
    """Those that the rules use, with their rows."""
    unknown: int


class _Listed(NamedTuple):
    """A finding, as the page has it."""

    rule_id: str
    sentence: str
    has_failed: bool
    folded: str
    copies: list[str]


def page(store: Reader, run_id: int, where: str | None, by: str | None, limit: int | None) -> str:
    query = f"select product(size) from guha_subjects where run_id = {run_id}"
    [(cells,)] = store.sql(query).fetchall()
    most = min(_RULES if limit is None else limit, int(_MOST_DRAWN_CELLS // (cells or 1)))
    run = store.load(run_id, store.keys(run_id, where, by, most))
    rules = accounts_of(store, run, by)
    facts = facts_of(store, run)
    runs = store.runs().filter(f"run_id = {run_id}")
    header = runs.project("run_id, procedure, started_at, stopped_at, rule_count")
    [stored] = header.fetchall()
    rule_count = stored[-1]

    listing = run.procedure.listing
    meanings = _meanings(run, rules)
    measures = list(meanings)
    data_rules = [_entry(run.procedure, rule, measures) for rule in rules]
    data = {
        "rules": data_rules,
        "measures": measures,
        "axes": list(listing.meanings) if listing.is_if_then else ["rows", listing.compared],
        "charts": pictures.CHARTS,
        "fields": pictures.Cell._fields,
    }
    selection = ""
    if len(rules) < rule_count:
        chosen = "those that pass a filter, " if where else ""
        selection = (
            f"This page shows only {len(rules):,} of the {rule_count:,}: {chosen}"
            f"{store.order(run_id, by)}. Filters and sorting reach only those; `sqlguha export` "
            "gives them all."
        )
    overview, giveaways, findings = told(store, run_id)
    if where or limit is not None:  # then no other rule may be on the page
        shown = {rule.row["rule_id"] for rule in rules}
        findings = [one for one in findings if one.rule.row["rule_id"] in shown]
        overview = None
        giveaways = []
    attributes = _used_attributes(store, run)
    has_blanks = any(attribute.unknown for attribute in attributes)
    return render(
        "report.html",
        run=dict(zip(header.columns, stored, strict=True)),
        source=bare_name(run.task.get("source", {})),
        unit=facts.unit,
        finding=_finding(run, facts.unit, rule_count),
        chance=_chance(store, run, facts) if rule_count else "",
        blanks=_on_blanks(run).format(unit=facts.unit) if has_blanks else "",
        overview=overview,
        giveaways=list(map(warning, giveaways)),
        findings=_listed(findings, data_rules),
        has_holdout=bool(run.holdout_rows),
        data=data,
        fourfold=listing.is_if_then,
        is_signed=listing.compared in listing.signed,
        selection=selection,
        meanings={name: text.format(unit=facts.unit) for name, text in meanings.items()},
        attributes=attributes[:_ATTRIBUTES],
        more_attributes=len(attributes[_ATTRIBUTES:]),
        thresholds=_thresholds(run.task.get("quantifiers", {})),
        missing=run.missing,
        charting=_charting(),
    )


def _listed(findings: Sequence[Finding], entries: Sequence[dict[str, object]]) -> list[_Listed]:
    """Under each finding, those of its near-copies that the page has among its `entries`."""
    sentence_of = {entry["id"]: str(entry["words"]) for entry in entries}
    listed = []
    for rule, sentence, keys in findings:
        ids = [f"r{key:016x}" for key in keys]
        copies = [sentence_of[rule_id] for rule_id in ids if rule_id in sentence_of]
        folded = plural(len(copies), "near-copy", "near-copies")
        has_failed = rule.confirmed is False
        listed.append(_Listed(rule.row["rule_id"], sentence, has_failed, folded, copies))
    return listed


def bare_name(source: StoredJson) -> str:
    r"""What to call a task's source, with no folder, host, schema or SQL.

    >>> bare_name({"path": ["/home/ann/a.csv", r"C:\ann\b.csv"]})
    'a.csv and b.csv'
    >>> bare_name({"url": "postgresql://ann@db/bank", "table": "ann.loans"})
    'loans'
    """
    if table := source.get("table"):
        return str(table).rpartition(".")[2].strip('"`')
    # This kind of path knows both separators, wherever the run was mined.
    files = list(dict.fromkeys(PureWindowsPath(path).name for path in source.get("path") or ()))
    if len(files) > _FILES:
        return f"{files[0]} and {len(files) - 1:,} more files"
    if files:
        return words.joined(files)
    return "a query's result" if source.get("query") else "the data"


def _on_blanks(run: StoredRun) -> str:
    if run.missing != "false" and run.procedure.blanks_join_the_rest:
        return JOINING_THE_REST
    return _BLANKS[run.missing]


def _finding(run: StoredRun, unit: str, found: int) -> str:
    rows = plural(run.rows, unit)
    if run.holdout_rows:
        rows = f"the {rows} outside the holdout"
    tried = f"Of {plural(run.candidates, 'possible pattern')} tried on {rows}"
    if task_of(run).is_guided:
        tried = f"Of the most promising patterns in {rows}"
    if not found:
        return f"{tried}, none was kept."
    verb = "is" if found == 1 else "are"
    if run.task.get("top") is not None:
        return f"{tried}, only the best that met the thresholds {verb} kept: {found:,}."
    if run.task.get("keep") in ("productive", "significant"):
        adding = "adds" if found == 1 else "add"
        return f"{tried}, {found:,} met the thresholds and {adding} something to every shorter one."
    if run.task.get("keep", "all") != "all":
        return f"{tried}, {found:,} met the thresholds and {verb} {run.task['keep']}."
    return f"{tried}, {found:,} met the thresholds."


def _chance(store: Reader, run: StoredRun, facts: RunFacts) -> str:
    confirmed = 0
    if run.holdout_rows:
        query = f"select count(*) from rule_holdouts where run_id = {run.run_id} and confirmed"
        [(confirmed,)] = store.sql(query).fetchall()
    is_corrected = run.task.get("correction", "none") != "none"
    return sentences.chance_in_run(facts, is_corrected, confirmed)


def _meanings(run: StoredRun, rules: Sequence[Account]) -> dict[str, str]:
    """The measures that the page shows, with what each means."""
    meanings = {"rows": _ROWS_MEANING, **run.procedure.listing.meanings}
    if any(rule.filled_in for rule in rules):
        case = CASES[run.missing].replace(" ", "-")
        meanings[f"{case} confidence"] = _CASE_MEANINGS[run.missing]
    return meanings


def _value(rule: Account, measure: str) -> float | None:
    value: float | None
    if measure == "rows":
        value = rule.size
    elif measure.endswith("-case confidence"):
        value = rule.row["confidence"]
    elif rule.filled_in:
        value = getattr(rule.tables[0], measure)
    else:
        value = rule.row[measure]
    return value if value is not None and math.isfinite(value) else None


def _entry(procedure: Procedure, rule: Account, measures: Sequence[str]) -> dict[str, object]:
    """What the page's script is told of a rule."""
    row = rule.row
    entry = {
        "id": row["rule_id"],
        "text": row["rule"],
        "if": None,
        "then": None,
        "words": sentences.sentence(procedure, rule),
        "chance": sentences.chance(rule),
        "confirmed": rule.confirmed,
        "interval": "",
        "attributes": sorted({*rule.attributes, *rule.measured}),
        "values": [_value(rule, measure) for measure in measures],
        "picture": procedure.picture(rule),
    }
    if procedure.listing.is_if_then:
        [table] = rule.tables
        entry["if"] = words.of_cedent([*rule.cedents["antecedent"], *rule.cedents["condition"]])
        entry["then"] = words.of_cedent(rule.cedents["succedent"])
        entry["interval"] = " to ".join(map(words.percent, words.wilson(table.a, table.group)))
    return entry


def _used_attributes(store: Reader, run: StoredRun) -> list[_UsedAttribute]:
    """Those of the loaded rules, each with just the categories that they use. Items come last."""
    used: dict[str, set[str]] = defaultdict(set)
    for literal in run.rules.used_literals.values():
        used[literal.attribute.name].update(literal.categories)
    if len(run.keys):
        used.update((name, set(run.attributes[name].categories)) for name in run.subjects)
    counts: dict[str, list[tuple[str, int]]] = defaultdict(list)
    for name, category, rows in store.sql(
        f"select attribute, category, row_count from categories where run_id = {run.run_id}"
        " order by row_count desc, position"
    ).fetchall():
        if category in used.get(name, ()):
            counts[name].append((category, rows))

    def place(name: str) -> tuple[bool, int, str]:
        is_item = run.attributes[name].definition is None
        _, baskets = counts[name][0]
        return is_item, -baskets if is_item else 0, name

    attributes = []
    for name in sorted(counts, key=place):
        listed = [f"{category} ({rows:,})" for category, rows in counts[name]]
        if len(listed) > _CATEGORIES:
            listed[_CATEGORIES:] = ["…"]
        attributes.append(_UsedAttribute(name, ", ".join(listed), run.attributes[name].unknown))
    return attributes


def _thresholds(quantifiers: Mapping[str, object]) -> str:
    """A formula of the user's is named, but not quoted.

    >>> _thresholds({"base": 5, "first": {"lift": {"min": 2}, "custom": "a > 7"}})
    'base: 5; first: (lift: (min: 2); custom: a formula)'
    """
    parts = []
    for name, setting in quantifiers.items():
        if name == "custom":
            spelt = "a formula"
        elif isinstance(setting, Mapping):
            spelt = f"({_thresholds(setting)})"
        else:
            spelt = json.dumps(setting)
        parts.append(f"{name.replace('_', ' ')}: {spelt}")
    return "; ".join(parts)


@cache
def _charting() -> str:
    """Vega and Vega-Lite as one script. It is slow to build, and the same for every page."""
    import vl_convert

    return re.sub("<(?=/script|!--)", r"\\x3c", vl_convert.javascript_bundle(_EXPORTS))
