"""A procedure from outside the package: the conditions that a large share of the rows meet.

procedure = "common"
condition = { literals = ["*"], length = [1, 2] }
common = { share = 0.25 }
"""

from dataclasses import dataclass, field

import numpy as np

from sqlguha.errors import Problem
from sqlguha.evidence.counts import CountEvidence
from sqlguha.logic.rules import PER_RULE, RuleSet
from sqlguha.miners.base import Miner, no_terms
from sqlguha.procedures import viewing
from sqlguha.procedures.base import Procedure
from sqlguha.procedures.listing import Listing
from sqlguha.procedures.standing import Standing
from sqlguha.procedures.storage import Storage
from sqlguha.quantifiers.drift import Rates
from sqlguha.render import phrases, pictures
from sqlguha.render.words import percent
from sqlguha.task.model import Spec


class CommonSpec(Spec):
    share: float = 0.5


@dataclass(frozen=True, kw_only=True)
class Groups(RuleSet):
    n: np.ndarray = field(metadata=PER_RULE)
    others: np.ndarray = field(metadata=PER_RULE)

    def matrix(self):
        return np.column_stack([self.n, self.others])

    def key_figures(self):
        return {"n": self.n}


def shares(tables):
    return tables[:, 0] / np.maximum(tables.sum(axis=1), 1)


class GroupMiner(Miner):
    def __init__(self, pattern, sample, watch):
        self._least = pattern.task.section("common", CommonSpec).share
        self.thresholds = [f"share = {self._least}"]
        super().__init__(pattern, sample, max(1, int(self._least * sample.rows)), watch)

    @property
    def blocker(self):
        return self.thresholds[0]

    def _groups(self, conditions, n):
        cedents = {"condition": conditions}
        others = self.sample.rows - n
        return Groups(self.terms.literal_list, self.terms.literals, cedents, n=n, others=others)

    def pieces(self):
        yield self._groups(no_terms(), np.zeros(0, np.int64))
        for conditions, _ in self.conditions():
            groups = self._groups(conditions.terms, conditions.count)
            yield groups.take(np.flatnonzero(shares(groups.matrix()) >= self._least))

    def retried(self, rules):
        conditions = rules.cedents["condition"]
        groups = self._groups(conditions, self.count(conditions))
        return shares(groups.matrix()) >= self._least, groups

    def misses(self, tables):
        return np.where(shares(tables) < self._least, self.blocker, "").astype(object)

    def measure(self, tables, name):
        return shares(tables)

    def sizes(self, tables):
        return tables[:, 0]


class GroupStorage(Storage):
    table = "guha_groups"
    roles = ("condition",)
    added_tables = {
        table: "run_id integer, rule_key bigint, condition_no integer, n bigint, others bigint"
    }

    def rows(self, rules, identities):
        return {self.table: identities | {"n": rules.n, "others": rules.others}}

    def matrix_query(self, run_id):
        return f"select rule_key, n, others from {self.table} where run_id = {run_id}"

    def width(self, cells):
        return 2


class GroupEvidence(CountEvidence):
    def sizes(self, tables):
        return tables[:, 0]

    def effects(self, tables):
        return shares(tables)

    def rates(self, tables):
        return Rates(tables[:, :1], tables.sum(axis=1, keepdims=True))

    def without_effect(self, tables):
        return np.column_stack([np.zeros(len(tables)), tables.sum(axis=1)])


class Common(Procedure):
    name = "common"
    cedent_keys = ("condition",)
    sections = {"common": CommonSpec}
    usual_test = "no test"
    storage = GroupStorage()
    listing = Listing(
        view="common_groups",
        strength="share",
        compared="share",
        shown=("share",),
        meanings={"share": "how many of the {unit}s are in the group"},
    )

    def quantifier_problems(self, task):
        return [Problem(f"quantifiers.{key}", "is not needed.") for key in task.quantifiers]

    def levels(self, task):
        return {}

    def ranking_measures(self):
        return ["share"]

    def miner(self, pattern, sample, level, watch):
        return GroupMiner(pattern, sample, watch)

    def view_query(self):
        columns = [
            "stored.run_id",
            f"{viewing.RULE_ID} as rule_id",
            "n, others, n / nullif(n + others, 0) as share, confirmed",
            "'common: ' || coalesce(condition_text.text, 'anything') as rule",
        ]
        source = "guha_groups stored left join guha_tests using (run_id, rule_key)"
        return viewing.query(columns, source, ["condition"])

    def standing(self, rules):
        return Standing.of_measure(shares(rules.matrix()), rules.n)

    def sentence(self, rule):
        group = phrases.counted(rule, rule.cedents["condition"], count=rule.row["n"])
        return f"The {group} are {percent(rule.row['share'])} of all."

    def picture(self, rule):
        inside = pictures.Count(1, "in the group", None, rule.row["n"])
        outside = pictures.Count(1, "not in it", None, rule.row["others"])
        return pictures.of_histograms([inside, outside], [f"{rule.run.unit}s"])

    def evidence(self, pattern, judge):
        return GroupEvidence(judge)
