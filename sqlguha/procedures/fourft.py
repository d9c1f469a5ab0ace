"""4ft-Miner: `antecedent ⇒ succedent / condition`, judged by any four-fold quantifiers."""

import math
from fractions import Fraction

import numpy as np

from sqlguha.errors import Problem
from sqlguha.evidence.base import Evidence, TableJudge
from sqlguha.evidence.fourfolds import FourfoldEvidence
from sqlguha.logic.literals import Attribute, Literal, covering_view
from sqlguha.logic.rules import ROLES, Rules, RuleSet
from sqlguha.logic.sketch import Sketch
from sqlguha.miners.fourfold import FourfoldMiner
from sqlguha.miners.inputs import Pattern, Sample
from sqlguha.procedures import viewing
from sqlguha.procedures.base import SomeMiner
from sqlguha.procedures.guided import Guided
from sqlguha.procedures.listing import Listing
from sqlguha.procedures.standing import Standing
from sqlguha.procedures.storage import FourfoldStorage
from sqlguha.progress import Watch
from sqlguha.quantifiers import catalogue, correlational
from sqlguha.quantifiers.judge import Judge
from sqlguha.quantifiers.measures import MEASURES, SQL_MARGINS, sql_columns
from sqlguha.render import phrases, pictures
from sqlguha.render.account import CASES, Account
from sqlguha.render.words import percent
from sqlguha.scouting.aims import Aim
from sqlguha.task.automatic import ALPHA, Keys, Material
from sqlguha.task.model import Task

_GAIN = 0.2


class FourFt(Guided):
    name = "4ft"
    cedent_keys = ROLES
    modes = ("known", "delete", "secured", "optimistic", "false")
    deduces = True
    usual_test = "fisher"
    storage = FourfoldStorage()
    listing = Listing(
        view="rules",
        strength="lift",
        compared="confidence",
        shown=("confidence", "lift"),
        meanings={
            "support": "of the {unit}s that the rule counts, the share that meet both “if” and "
            "“then”",
            "confidence": "how often “then” holds where “if” does",
            "lift": "how many times more often that is than usual",
        },
        size="a",
        group="a + b",
        is_if_then=True,
    )
    remarks = {
        "above_average": "the succedent is this much more frequent than overall",
        "odds_ratio": "the succedent's odds are this many times those in the other rows",
        "fisher": "Fisher's test; with the correction, the chance of any false rule",
        "lower_critical_implication": "the succedent's share is above p by more than chance",
    }

    def quantifier_problems(self, task: Task) -> list[Problem]:
        _, problems = catalogue.build(task.quantifiers)
        of_correl = [f"quantifiers.{method}" for method in correlational.METHODS]
        remedy = 'belongs to CORREL. Set procedure = "correl".'
        return [Problem(key, remedy if key in of_correl else text) for key, text in problems]

    def levels(self, task: Task) -> dict[str, Fraction]:
        quantifiers, _ = catalogue.build(task.quantifiers)
        return {one.name: one.test.alpha for one in quantifiers if one.test}

    def ranking_measures(self) -> list[str]:
        return list(MEASURES)

    def least_rows(self, task: Task, rows: int, blanks: bool) -> int:
        quantifiers, _ = catalogue.build(task.quantifiers)
        if not quantifiers:
            return 0
        loses_rows = blanks and task.missing not in ("secured", "false")
        if task.holdout or task.given("condition") or loses_rows:
            rows = 0  # a rule's table may have any part of them
        return int(Judge(quantifiers, task.missing).floor(np.array(rows)))

    def miner(
        self, pattern: Pattern, sample: Sample, level: Fraction | None, watch: Watch
    ) -> FourfoldMiner:
        return FourfoldMiner(pattern, sample, level, watch)

    def aims(self, pattern: Pattern, sketch: Sketch) -> list[Aim]:
        """One for each succedent. The two categories of one attribute share theirs."""
        aims = []
        for choice in pattern.cedents["succedent"].choices:
            attribute = choice.attribute
            counted = sketch.known(attribute)
            if pattern.task.missing == "false":
                counted = np.ones(sketch.rows, bool)
            sides: list[tuple[Literal, Literal | None]] = [(one, None) for one in choice.literals]
            both = [Literal(attribute, (code,), False) for code in (0, 1)]
            are_opposites = len(attribute.categories) == 2 and counted.sum() == sum(
                sketch.rows_of(one).sum() for one in both
            )
            if are_opposites and choice.literals.keys() == set(both):
                sides = [(both[0], both[1])]
            for literal, opposite in sides:
                hits = sketch.rows_of(literal, covering_view(pattern.task.missing))
                lower = None if opposite is None else (opposite,)
                aims.append(Aim(hits, counted, (literal,), lower, attribute.name, are_hits=True))
        return aims

    def least_p_value(self, pattern: Pattern, miner: SomeMiner, group: int) -> float:
        """Fisher's is least if all the group's rows have the succedent, and that is rare."""
        task = pattern.task
        if not any(test.startswith(("fisher", "chi_square")) for test in self.levels(task)):
            return 0.0
        rows = miner.sample.rows
        rarest = miner.floor
        succedent = pattern.cedents["succedent"]
        loses_rows = task.holdout or miner.sample.has_unknowns or task.given("condition")
        if succedent.longest == 1 and not loses_rows:
            literals = [one for choice in succedent.choices for one in choice.literals]
            sizes = [one.atom(miner.view).rows(one.attribute.rows, rows) for one in literals]
            rarest = min((size for size in sizes if size >= rarest), default=rarest)
        group = min(group, max(rarest, rows // 2), rows)
        return math.comb(min(max(rarest, group), rows), group) / math.comb(rows, group)

    def drafted(self, material: Material) -> Keys:
        return {
            "antecedent": material.widest_antecedent(),
            "succedent": material.succedent(),
            "quantifiers": {"base": material.base, **self.drafted_quantifiers(material)},
        }

    def drafted_quantifiers(self, material: Material) -> Keys:
        """A gain of 20%, unless all the goals are too frequent to gain twice that.

        Both categories of a two-valued target matter, and only odds treat the two alike.
        """
        if material.is_guided and all(len(goal.sizes()) == 2 for goal in material.goals):
            rarest = min(material.goal_shares(), default=0)
            odds = (1 + _GAIN) * (1 - rarest) / (1 - (1 + _GAIN) * rarest)
            return {"odds_ratio": round(odds, 1), "fisher": ALPHA}
        gain = _GAIN
        if rarest := min(material.goal_shares(), default=0):
            half_of_the_most = (1 / rarest - 1) / 2
            gain = min(_GAIN, float(f"{half_of_the_most:.1g}"))
        return {"above_average": gain, "fisher": ALPHA}

    def weaker_quantifiers(self, base: int) -> list[Keys]:
        return [
            {"base": base, "founded_implication": 0.9},
            {"base": base, "above_average": _GAIN},
            {"base": 1, "above_average": _GAIN},
        ]

    def view_query(self) -> str:
        columns = [
            "stored.run_id",
            f"{viewing.RULE_ID} as rule_id",
            *viewing.texts(*ROLES),
            "a, b, c, d",
            *(f"{sql} as {name}" for name, sql in sql_columns().items()),
            *viewing.P_VALUES,
            "confirmed",
            *viewing.lengths(*ROLES),
            f"ltrim(concat({viewing.IF_THEN}, {viewing.UNDER_CONDITION})) as rule",
        ]
        source = (
            f"(select *, {SQL_MARGINS} from guha_rules) stored"
            " left join guha_tests using (run_id, rule_key)"
        )
        return viewing.query(columns, source, ROLES)

    def standing(self, rules: RuleSet) -> Standing:
        """The two categories of one attribute are one subject, in opposite directions."""
        assert isinstance(rules, Rules)
        tables = rules.tables
        strength = np.nan_to_num(MEASURES["phi"].values(tables)) * np.sqrt(tables.m)
        strength += 1e-9 * (1 + tables.a)  # where φ is undefined, support settles the order
        numbers, succedents = rules.distinct["succedent"]
        subjects = np.arange(len(succedents))
        signs = np.ones(len(succedents))
        first_with: dict[Attribute, tuple[int, bool]] = {}
        lengths = np.count_nonzero(rules.terms, axis=1)[succedents].sum(axis=1)
        for number in np.flatnonzero(lengths == 1).tolist():
            [literal] = rules.literals_of(succedents[number].max())
            if len(literal.attribute.categories) == 2:
                is_first = (literal.coefficient == (0,)) != literal.negated
                subject, its_side = first_with.setdefault(literal.attribute, (number, is_first))
                subjects[number] = subject
                signs[number] = 1 if is_first == its_side else -1
                if is_first:  # of two mirror images that tie, tell of `yes`, `true` or 1
                    signs[number] *= 1 - 1e-5
        share = tables.r / np.maximum(tables.m, 1)
        return Standing(strength * signs[numbers], subjects[numbers], share)

    def sentence(self, rule: Account) -> str:
        [table] = rule.tables
        antecedent = rule.cedents["antecedent"]
        condition = rule.cedents["condition"]
        claim = f"{phrases.outcome(rule.cedents['succedent'])} in {phrases.share(table)}"
        usual = percent(table.base_rate)
        if not (rule.run.holdout_rows or phrases.blanks_left_out(rule)):
            group = phrases.counted(rule, antecedent, condition)
            whole = phrases.counted(rule, condition)
            return f"{claim} of the {group}, against {usual} of all {whole}."
        whole = phrases.counted(rule, condition, count=sum(table))
        group = phrases.those(antecedent)
        return f"Among the {whole}, {claim} of {group}, against {usual} of all {sum(table):,}."

    def picture(self, rule: Account) -> pictures.Picture:
        [observed] = rule.tables
        if rule.filled_in is None:
            return pictures.of_fourfolds({"": observed}, rule.run.unit)
        cases = {"observed": observed, CASES[rule.run.missing]: rule.filled_in}
        return pictures.of_fourfolds(cases, rule.run.unit)

    def evidence(self, pattern: Pattern, judge: TableJudge) -> Evidence:
        return FourfoldEvidence(judge)


PROCEDURE = FourFt()
