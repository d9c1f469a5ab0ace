"""What each command prints stays as it is, unless a change means to alter it.

`SQLGUHA_UPDATE_SNAPSHOTS=1` writes the files anew; read their diff before committing it.
"""

import csv
import hashlib
import io
import os
import re
import shlex
import sqlite3

import pandas as pd
import pytest

import sqlguha
from tests.support.helpers import ROOT, cli

SNAPSHOTS = ROOT / "tests/snapshots"
TARGET = "past.csv --target status --exclude granted"
RUNS = {
    "4ft": "loans.toml --source past.csv",
    "drawn-up": TARGET,
    "secured": "loans.toml --source past.csv --with missing=secured --with top.k=9",
    "optimistic": "loans.toml --source past.csv --with missing=optimistic --with counting=cubes",
    "holdout": f"{TARGET} --with holdout.share=0.3 --with correction=fdr",
    "diverse": f"{TARGET} --with top.diverse=true --with top.by=phi --with missing=delete",
    "assoc": f"{TARGET} --with procedure=assoc --with keep=prime --with missing=false",
    "impl": "loans.toml --source past.csv --with procedure=impl --with keep=prime"
    " --with 'quantifiers={base=200, founded_implication=0.95}'"
    " --with 'antecedent=[\"Age\", \"Salary\"]' --with 'succedent.length=[1, 2]'"
    ' --with \'succedent.literals=["Loan", "Purpose"]\'',
    "correl": f"{TARGET} --with procedure=correl --with holdout.seed=1",
    **{
        name: f"loans-{name}.toml --source past.csv"
        for name in ("sd4ft", "ac4ft", "cf", "uic", "kl", "sdcf", "sdkl", "contrast", "change")
    },
    "rest": f"{TARGET} --with procedure=sd4ft --with top.k=5 --with top.by=lift1",
    "metric": "past.csv --metric amount",
    "baskets": "past.txt --basket lines",
    "sqlite": "loans.toml --source past.db --set count_in=source --with counting=cubes",
}
FAULTS = [
    "procedure=kl",
    "procedure=uic",
    "procedure=ac4ft",
    "procedure=correl",
    "procedure=impl",
    "procedure=assoc",
    "procedure=sdcf",
    "procedure=sdcg",
    "histogram.attribute=status",
    "histogram.stp=2",
    "histogramm.step=2",
    "second_set.rest=true",
    "quantifiers.spearman=0.05",
    "correction=holm",
    "top.by=gap",
    "quantifiers.base=9999",
]
FAMILY_FAULTS = [
    "missing=secured",
    "keep=prime",
    "correction=holm",
    "drop_idle_categories=true",
    "top.by=lft",
    "quantifiers.first=3",
    "quantifiers.difference.x=3",
    "quantifiers.base=9999",
    "histogram.weights.x=1",
    "histogram.step=2",
    "table.rows=district",
]


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    folder = tmp_path_factory.mktemp("snapshots")
    cli(folder, "example")
    loans = pd.read_csv(folder / "loans.csv", dtype=str)
    for name, rows in ("past", loans[:3500]), ("next", loans[3500:]):
        rows.to_csv(folder / f"{name}.csv", index=False)
        rows[["district", "purpose", "months", "status"]].to_csv(
            folder / f"{name}.txt", index=False, header=False
        )
    connection = sqlite3.connect(folder / "past.db")
    pd.read_csv(folder / "past.csv").to_sql("loans", connection, index=False)
    connection.close()
    return folder


def digest(text):
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def rounded(text):
    return re.sub(r"\d+\.\d{8,}", lambda number: f"{float(number[0]):.7g}", text)


class Transcript:
    def __init__(self, folder):
        self.folder = folder
        self.lines = []

    def run(self, command, most_lines=60):
        status, out, err = cli(self.folder, *shlex.split(command))
        text = re.sub(r"in \d+\.\d\d s", "in … s", rounded(out + err))
        lines = text.replace(str(self.folder), "FOLDER").splitlines()
        if len(lines) > most_lines:
            rest = lines[most_lines:]
            lines[most_lines:] = [f"… {len(rest)} lines: {digest(str(sorted(rest)))}"]
        self.lines += [f"$ sqlguha {command}", *lines, f"[exit {status}]", ""]
        return out

    def compare(self, name):
        file = SNAPSHOTS / f"{name}.txt"
        text = "\n".join(self.lines)
        if os.environ.get("SQLGUHA_UPDATE_SNAPSHOTS"):
            file.write_text(text, "utf-8")
        assert text == file.read_text("utf-8")


@pytest.mark.parametrize("name", RUNS)
def test_a_run_and_every_later_command(example, name):
    (example / "rules.duckdb").unlink(missing_ok=True)
    transcript = Transcript(example)
    new = "next.txt" if name == "baskets" else "next.csv"
    transcript.run(f"mine {RUNS[name]}")
    if ".toml" in RUNS[name]:
        transcript.run(f"explain {RUNS[name]}", 22)
    listed = transcript.run("rules --format csv", 4)
    rule_id = next(csv.DictReader(io.StringIO(listed)))["rule_id"]
    transcript.run("rules --limit 2")
    for view in "rule_literals", "rule_counts", "rule_cells", "rule_holdouts", "deductions":
        transcript.run(f"sql 'from {view} order by all' --format csv", 2)
    transcript.run(f"show {rule_id} --rows 2")
    transcript.run(f"show {rule_id} --sql", 30)
    transcript.run(f"check --source {new}")
    transcript.run(f"check --source {new} --strict --format csv", 3)
    transcript.run(f"apply --source {new} --limit 2 --format csv", 3)
    with sqlguha.Store(example / "rules.duckdb") as store:
        store.report(example / "report.html", limit=20)
    page = (example / "report.html").read_text("utf-8")
    [rules] = [line for line in page.splitlines() if '"axes"' in line and '"rules"' in line]
    transcript.lines += [f"The report's rules: {digest(rounded(rules))}", ""]
    if name != "sqlite":
        transcript.run(f"mine {RUNS[name].replace('past.', 'next.')}", 1)
        transcript.run("diff 1 2")
        transcript.run("diff 1 2 --strict --limit 1")
    transcript.compare(name)


@pytest.mark.slow
def test_drafts(example):
    transcript = Transcript(example)
    family = "sd4ft", "ac4ft", "cf", "uic", "kl", "sdcf", "sdkl"
    for procedure in "4ft", "assoc", "impl", "correl", *family:
        transcript.run(f"init {TARGET} --exclude salary --procedure {procedure}")
    transcript.run("init past.txt --basket lines")
    transcript.run("init past.txt --basket lines --procedure cf")
    transcript.compare("drafts")


@pytest.mark.slow
def test_faults(example):
    transcript = Transcript(example)
    for setting in FAULTS:
        transcript.run(f"mine loans.toml --store faults.duckdb --with {setting}")
    for procedure in "sd4ft", "uic", "sdkl":
        for setting in FAMILY_FAULTS:
            transcript.run(f"mine loans-{procedure}.toml --store faults.duckdb --with {setting}", 5)
    transcript.compare("faults")
