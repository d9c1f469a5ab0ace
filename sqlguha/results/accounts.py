"""Gathering from the store all that it knows of some rules."""

from collections import defaultdict

from sqlguha.engines.relations import rows_of
from sqlguha.logic.rules import FILLING_MODES
from sqlguha.render import words
from sqlguha.render.account import Account, Fourfold, RunFacts
from sqlguha.render.pictures import Count
from sqlguha.store.loading import StoredRun
from sqlguha.store.reader import Reader


def accounts_of(store: Reader, run: StoredRun, by: str | None = None) -> list[Account]:
    """Of the rules that were loaded with the run, in the order of `by`."""
    listing = run.procedure.listing
    view = store.rows_of_rules(listing.view, run.run_id, run.keys)
    ordered = store.ordered(view, run.run_id, by).project(f"{listing.group}, *")
    places = {f"r{key:016x}": place for place, key in enumerate(run.keys.tolist())}
    facts = facts_of(store, run)
    counts = _counts(store, run)
    observed = _observed(store, run)
    accounts = []
    for size, *values in rows_of(ordered):
        row = dict(zip(view.columns, values, strict=True))
        rule_id = row["rule_id"]
        place = places[rule_id]
        sides = [side for side in ("", "1", "2") if f"a{side}" in row]
        tables = [Fourfold(*(row[cell + side] for cell in "abcd")) for side in sides]
        filled_in = None
        if rule_id in observed and observed[rule_id] != tables[0]:
            [filled_in] = tables
            tables = [observed[rule_id]]
            size = observed[rule_id].group
        account = Account(
            run=facts,
            cedents=words.cedents_of(run.rules, place),
            measured=run.rules.measured_by(place),
            row=row,
            size=size,
            tables=tables,
            filled_in=filled_in,
            counts=counts[rule_id],
        )
        accounts.append(account)
    return accounts


def facts_of(store: Reader, run: StoredRun) -> RunFacts:
    with_blanks = {name for name, attribute in run.attributes.items() if attribute.unknown}
    if run.procedure.blanks_join_the_rest and run.missing != "false":
        with_blanks = set()
    return RunFacts(
        unit=_unit(store, run),
        rows=run.rows,
        holdout_rows=run.holdout_rows,
        candidates=run.candidates,
        missing=run.missing,
        subjects=run.subjects,
        with_blanks=with_blanks,
    )


def _unit(store: Reader, run: StoredRun) -> str:
    """A source of lists needs no `basket` key, but only items are stored with no definition."""
    if run.task.get("source", {}).get("basket"):
        return "basket"
    if run.folder is None:  # the first format has no definitions at all
        return "row"
    of_run = f"where run_id = {run.run_id}"
    items = store.session.rows(
        f"select attribute_no from guha_categories {of_run}"
        f" except select attribute_no from guha_definitions {of_run} limit 1"
    )
    return "basket" if items else "row"


def _counts(store: Reader, run: StoredRun) -> dict[str, list[Count]]:
    """The cells of each rule's histograms or K×L tables, by its id."""
    counts: dict[str, list[Count]] = defaultdict(list)
    if not run.subjects:
        return counts
    cells = store.rows_of_rules("rule_counts", run.run_id, run.keys).order(
        "side, position, column_position"
    )
    columns = "rule_id, side, category, column_category, row_count"
    for rule_id, *cell in cells.project(columns).fetchall():
        counts[rule_id].append(Count(*cell))
    return counts


def _observed(store: Reader, run: StoredRun) -> dict[str, Fourfold]:
    """Each rule's table on the rows that decide it, where the stored one may be filled in."""
    if run.missing not in FILLING_MODES:
        return {}
    cells = store.rows_of_rules("rule_cells", run.run_id, run.keys)
    rows = cells.project("rule_id, f111, f101, f011, f001").fetchall()
    return {rule_id: Fourfold(*table) for rule_id, *table in rows}
