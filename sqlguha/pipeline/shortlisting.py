"""The short list: a few strong rules, each of which adds something to those before it.

It is forward selection in least squares. The strongest rule is taken, and the target is fitted on
its group. Every other rule is then worth what its group still shows beyond that fit, and so on.
The strengths are exact, and only the correlations between groups come from a sample of the rows.

With z-scores of 10 for A, 9 for a group B that correlates with it by 0.9, and 5 for an unrelated C,
nothing is left of B once A is taken: 9 − 0.9 · 10 = 0. So B is folded under A, and C comes second.
The complement of A correlates by −1, and so a mirror image is folded too.
"""

import numpy as np

from sqlguha.arrays import Array, changes, mix, side_by_side
from sqlguha.codes.sampling import Wish, sketch_of
from sqlguha.logic.literals import covering_view
from sqlguha.logic.rules import Hypotheses, RuleSet
from sqlguha.logic.short_lists import ShortList
from sqlguha.pipeline.stages import Job
from sqlguha.procedures.standing import Standing
from sqlguha.scouting.overlaps import Overlaps

MOST_FINDINGS = 30
SAMPLED_ROWS = 50_000
_CONSIDERED = 20_000
_POOL = 400
_PER_LITERAL = 0.85
"""A rule's worth is its strength times this for each literal."""
_PER_REPEAT = 0.65
"""And times this for each attribute of its group that a finding on its subject has named."""
_MOST_OVERLAP = 0.45
"""Above this Jaccard index, a rule is a near-copy whatever it adds."""
_LEAST_LEFT = 0.25
"""Of its own strength, a finding must have this much left after those before it."""
_DILUTED = 0.15
"""A rule is a diluted form of another if that leaves less than this of it."""
_LEAST_Z = 3.0
"""What is left must also be so many standard errors, unless no rule is far above that."""
_RESEMBLING = 0.3
"""A rule that adds nothing is folded under a finding with which it correlates by so much."""
_FEWEST_SAMPLED = 10
"""Of a group with fewer rows in the sample, only its attributes can tell what it resembles."""


def short_list(job: Job, rules: RuleSet) -> ShortList:
    """Of a run with `top`, that is its first rules. Those that failed a holdout are in no other."""
    task = job.bound.task
    if task.top or not len(rules):
        first = np.arange(min(len(rules), MOST_FINDINGS))
        return ShortList(first, first + 1, np.zeros_like(first))
    standing = job.bound.procedure.standing(rules)
    pool = _pool(rules, standing)
    if not len(pool):
        return ShortList(pool, pool, pool)
    rules = rules.take(pool)
    standing = standing.take(pool)
    least = 0.0
    if standing.share is not None:
        least = _LEAST_Z
        if not task.is_corrected:
            least = min(least, _LEAST_LEFT * float(np.abs(standing.strength).max()))
    selection = _Selection(rules, standing, _overlaps(job, rules, standing), least)
    listed = selection.short_list()
    return listed._replace(rules=pool[listed.rules])


def _weights(rules: Hypotheses, standing: Standing) -> Array:
    """What a strength is multiplied by. A group and its complement are equally strong, and the
    smaller is the one to tell of."""
    weights = _PER_LITERAL ** sum(rules.lengths(role) for role in rules.cedents)
    if standing.share is not None:
        weights = weights * np.sqrt(1 - 0.999 * standing.share)
    return np.asarray(weights)


def _pool(rules: RuleSet, standing: Standing) -> Array:
    """The places of the rules to choose among, from the best on.

    The very best are mostly near-copies, so the best on each set of attributes are taken too.
    """
    worth = np.abs(standing.strength) * _weights(rules, standing)
    places = np.arange(len(rules)) if rules.confirmed is None else np.flatnonzero(rules.confirmed)
    if len(places) > _CONSIDERED:
        places = places[worth[places] >= np.partition(worth[places], -_CONSIDERED)[-_CONSIDERED]]
    # The last digits of a sum depend on the order of the rows, and must not settle a tie.
    places = places[np.lexsort((rules.keys[places], -worth[places].astype(np.float32)))]
    if len(places) <= _POOL:
        return places
    numbers = np.array([0, *(literal.attribute.number + 2 for literal in rules.literals)])
    of_literal = mix(numbers.astype(np.uint64))
    considered = rules.take(places)
    kinds = sum(considered.summed(of_literal, role) for role in rules.cedents)
    kinds = mix(np.asarray(kinds)) + standing.subject[places].astype(np.uint64)
    by_kind = np.argsort(kinds, kind="stable")
    is_taken = np.arange(len(places)) < _POOL // 4
    is_taken[by_kind[changes(kinds[by_kind])]] = True
    return np.asarray(places[is_taken][:_POOL])


def _overlaps(job: Job, rules: RuleSet, standing: Standing) -> Overlaps:
    bound = job.bound
    if job.scouted:
        sketch = job.scouted.sketch
    else:
        attributes = sorted({one.attribute.number for one in rules.used_literals.values()})
        sketch = sketch_of(bound.engine, job.plan.table, Wish(attributes, SAMPLED_ROWS))
    others = ("succedent", *bound.procedure.second_roles)
    roles = [role for role in rules.cedents if role not in others]
    view = covering_view(bound.task.missing)
    centred = standing.share is not None
    return Overlaps(sketch, rules, roles, view, centred, with_hits=np.ptp(standing.subject) > 0)


class _Selection:
    """Gram–Schmidt on the groups of each subject. Arrays have an entry for each rule."""

    def __init__(
        self, rules: Hypotheses, standing: Standing, overlaps: Overlaps, least: float
    ) -> None:
        self._standing = standing
        self._overlaps = overlaps
        self._least = least
        self._weights = _weights(rules, standing)
        self._attributes = _attributes_of(rules, list(rules.cedents))
        self._causes = _attributes_of(
            rules, [role for role in rules.cedents if role != "succedent"]
        )
        self._is_repeat = np.zeros(self._causes.shape, bool)
        self._said = _attributes_of(rules, ["succedent"] if "succedent" in rules.cedents else [])
        self._left = standing.strength.astype(float)
        """The strength beyond the findings so far."""
        self._axes: list[Array] = []
        """For each finding, the correlations with what it adds to those before it."""
        self._apart = np.ones(len(rules))
        """The share of a group's variance that the findings do not account for."""
        self._is_open = np.ones(len(rules), bool)
        self._nearest = np.zeros(len(rules), int)
        """The number of the finding that it resembles most."""
        self._resemblance = np.zeros(len(rules))

    def short_list(self) -> ShortList:
        findings: list[int] = []
        while len(findings) < MOST_FINDINGS and self._is_open.any():
            findings.append(self._next())
            self._take(findings[-1], len(findings))
        is_copy = ~self._is_open & (self._resemblance >= _RESEMBLING)
        is_copy[findings] = False
        rules: list[int] = []
        finding_no = []
        copy_no: list[int] = []
        for number, finding in enumerate(findings, 1):
            folded = [finding, *np.flatnonzero(is_copy & (self._nearest == number)).tolist()]
            rules += folded
            finding_no += [number] * len(folded)
            copy_no += range(len(folded))
        return ShortList(np.array(rules), np.array(finding_no), np.array(copy_no))

    def _next(self) -> int:
        # Dividing by all of √apart would favour a group that is a finding with a sliver added.
        added = np.abs(self._left) / np.maximum(self._apart, 0.5) ** 0.5
        # A reader sees a finding's own figures, so it counts for no more than those show.
        worth = np.minimum(added, np.abs(self._standing.strength)) * self._weights
        worth = np.where(self._is_open, worth, -1).astype(np.float32)
        freshest = int((worth * _PER_REPEAT ** self._is_repeat.sum(axis=1)).argmax())

        # It may only be a diluted form of a better rule, which then leaves nothing of it.
        subject = self._standing.subject
        is_better = (worth > worth[freshest]) & (subject == subject[freshest])
        correlations = self._overlaps.of(freshest, is_better).correlation
        beyond = self._left[freshest] - correlations * self._left
        sources = np.flatnonzero(is_better & (abs(beyond) < _DILUTED * abs(self._left[freshest])))
        return int(sources[worth[sources].argmax()]) if len(sources) else freshest

    def _fit(self, rule: int, correlations: Array) -> None:
        """Take from the rules on its subject what a rule's group accounts for."""
        axis = correlations * (self._standing.subject == self._standing.subject[rule])
        for earlier in self._axes:
            axis = axis - earlier * earlier[rule]
        length = max(self._apart[rule], 0.05) ** 0.5
        axis /= length
        self._axes.append(axis)
        self._left -= axis * self._left[rule] / length
        self._apart -= axis * axis

    def _take(self, finding: int, number: int) -> None:
        strength, subject, _ = self._standing
        overlap = self._overlaps.of(finding, self._is_open)
        same_subject = subject == subject[finding]
        same_target = same_subject | _sharing(self._said, finding)

        named = self._causes[finding]
        self._is_repeat |= np.isin(self._causes, named[named > 0]) & same_target[:, None]

        self._fit(finding, overlap.correlation)
        # The same group may tell of another category of the target. That is then told, too.
        is_twin = same_target & ~same_subject & (overlap.groups > _MOST_OVERLAP) & self._is_open
        for other in np.unique(subject[is_twin]).tolist():
            twin = int(np.where(is_twin & (subject == other), overlap.groups, 0).argmax())
            self._fit(twin, self._overlaps.of(twin, self._is_open).correlation)

        likeness = np.maximum(overlap.groups * same_target, overlap.hits * ~same_subject)
        sizes = self._overlaps.sizes
        if not self._overlaps.has_every_row:
            is_unseen = np.minimum(sizes, sizes[finding]) < _FEWEST_SAMPLED
            likeness[is_unseen & _sharing(self._attributes, finding)] = 1
        resemblance = np.maximum(likeness, np.abs(overlap.correlation) * same_subject)
        is_nearer = self._is_open & (resemblance > self._resemblance)
        self._nearest[is_nearer] = number
        self._resemblance[is_nearer] = resemblance[is_nearer]

        beyond_all = self._left * np.sign(strength)
        fitted = overlap.correlation * same_subject * strength[finding]
        beyond_this = (strength - fitted) * np.sign(strength)
        adds = np.minimum(beyond_all, beyond_this) >= _LEAST_LEFT * np.abs(strength)
        adds &= beyond_all >= self._least * np.sqrt(np.maximum(self._apart, 0))
        self._is_open &= adds & (likeness <= _MOST_OVERLAP)
        self._is_open[finding] = False


def _attributes_of(rules: Hypotheses, roles: list[str]) -> Array:
    """(rules, literals): the numbers, from 1, of the attributes in some cedents; filled with 0."""
    if not roles:
        return np.zeros((len(rules), 0), int)
    of_literal = np.array([0, *(literal.attribute.number + 1 for literal in rules.literals)])
    literals = rules.terms[side_by_side(*(rules.cedents[role] for role in roles))]
    return np.asarray(of_literal[literals].reshape(len(rules), -1))


def _sharing(attributes: Array, rule: int) -> Array:
    """Whether each rule has an attribute that one given rule has."""
    return np.asarray(np.isin(attributes, attributes[rule][attributes[rule] > 0]).any(axis=1))
