"""A result as readers see it: in words, with its conditions, and the colour of its verdict."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from benchledger.core import numbers
from benchledger.core.result import Alternative, Caveat, Result, Threshold, slice_label
from benchledger.plans.plan import AS_MEASURED
from benchledger.report.audit import correction

Tone = Literal["good", "bad", "warn", "info", "plain"]


class State(NamedTuple):
    sign: str
    tone: Tone


_WORDS: dict[State, tuple[str, ...]] = {
    State("●", "good"): ("improved", "better"),
    State("■", "bad"): ("regressed", "worse"),
    State("●", "plain"): ("ahead",),
    State("■", "plain"): ("behind",),
    State("◆", "info"): ("equivalent",),
    State("✓", "good"): ("pass", "passed", "held", "met", "gated", "current", "accepted"),
    State("✕", "bad"): ("block", "blocked", "failed", "missed", "invalid", "unreadable"),
    State("⊘", "bad"): ("withdrawn", "removed", "over budget"),
    State("!", "warn"): (
        "warn",
        "warned",
        "waived",
        "interrupted",
        "recomputed",
        "moved since",
        "withheld",
        "draft",
    ),
    State("◇", "warn"): ("exploratory", "proposed"),
    State("»", "plain"): ("superseded", "replaced"),
    State("□", "plain"): ("not applicable", "not gated"),
}
_STATES = {word: marked for marked, words in _WORDS.items() for word in words}


def state(word: str) -> State:
    return _STATES.get(word, State("○", "plain"))


_ALTERNATIVES = {
    "errors-fail": "with errors as failures",
    "errors-exclude": "with errors left out",
    "least-favourable": "with gaps filled least favourably",
    "score": "with the score interval",
    "calibrated": "calibrated",
    "without-errata": "without the errata",
    "raw": "before calibration",
}


@dataclass(frozen=True)
class Goal:
    """What was asked of a result beforehand: a prediction, or a line of the contract."""

    kind: Literal["prediction", "target", "contract"]
    text: str
    outcome: str

    @property
    def label(self) -> str:
        return f"{self.kind} {self.outcome}"


@dataclass(frozen=True)
class Relative:
    """Another round that was made of the same answers, and what it makes of one result."""

    round: str
    made: str
    """Such as `as measured`, or `regraded`."""
    withdrawn: bool
    result: Result | None
    """None if that round has no such result, or if it is withheld."""
    gated: bool = False

    def beside(self, ours: Result) -> str:
        """Name the other analysis, and say how its result differs from ours."""
        theirs, facts = self.result, []
        if self.withdrawn:
            facts.append("withdrawn")
        elif theirs and numbers.value(theirs) != numbers.value(ours):
            facts.append(numbers.value(theirs))
        if theirs and theirs.verdict != ours.verdict:
            facts.append(numbers.verdict_word(theirs) or "sound")
        said = ", ".join(facts) or ("the same" if theirs else "not shown")
        if theirs and theirs.judge not in (None, ours.judge):
            return f"{self.made}, judged by {theirs.judge} ({said})"
        return f"{self.made} ({said})"


@dataclass(frozen=True)
class ResultView:
    result: Result
    round: str = ""
    experiment: str = ""
    """The experiment's label, or else its name."""
    gated: bool = False
    waivers: tuple[str, ...] = ()
    withdrawn: bool = False
    """Its round is withdrawn."""
    retracted: bool = False
    """The finding that shows it is withdrawn."""
    replaced: bool = False
    """The findings on its experiment rest on a later round."""
    looks: str | None = None
    where: Mapping[str, str] = field(default_factory=dict)
    """The tag values that its metric is restricted to."""
    made: str = AS_MEASURED
    relatives: tuple[Relative, ...] = ()
    levels: Mapping[str, str] = field(default_factory=dict)
    """By arm, the id of the level that has the same score as this difference gives it."""

    @property
    def is_struck(self) -> bool:
        """Whether the number must be shown struck out."""
        return self.withdrawn or self.retracted

    @property
    def is_muted(self) -> bool:
        """Whether it no longer speaks for its experiment, so that its outcome has no colour."""
        return self.is_struck or self.replaced

    @property
    def verdict(self) -> str | None:
        return numbers.verdict_word(self.result)

    @property
    def goals(self) -> list[Goal]:
        return ([_goal_of_claim(self.result)] if self.result.expect else []) + self.contract

    @property
    def contract(self) -> list[Goal]:
        result = self.result
        return [
            Goal(
                "target" if line.target else "contract", numbers.threshold(result, line), _met(line)
            )
            for line in result.thresholds
        ]

    @property
    def tone(self) -> Tone:
        """The colour: whether its prediction or target held, or else its verdict."""
        tones = {state(goal.outcome).tone for goal in self.goals}
        if self.is_muted:
            return "plain"
        if self.result.verdict == "invalid" or "bad" in tones:
            return "bad"
        return "good" if "good" in tones else state(self.verdict or "").tone

    @property
    def verdict_tone(self) -> Tone:
        """The verdict's colour. It is plain if there is a target, which has its own colour."""
        return "plain" if self.goals and self.result.verdict != "invalid" else self.tone

    @property
    def sentence(self) -> str:
        """State the result in a sentence with no full stop, for a finding with no summary."""
        result, wording = self.result, self.result.wording
        name = numbers.metric_name(result)
        name = name if wording.metric else name.replace("_", " ")
        name = name[0].upper() + name[1:]
        if result.between or result.arm_value is None:
            return self.subject
        text = f"{name} was {numbers.level(result, result.arm_value)} for {wording.arm(result.arm)}"
        if result.baseline is not None:
            before = numbers.level(result, result.baseline_value)
            text += f", against {before} for {wording.arm(result.baseline)}"
        return f"{text}, where {slice_label(result.slice)}" if result.slice else text

    @property
    def estimate_note(self) -> str | None:
        note = numbers.estimate_note(self.result)
        return note and f"{note[0].upper()}{note[1:]}."

    @property
    def subject(self) -> str:
        return numbers.subject(self.result)

    @property
    def value(self) -> str:
        return numbers.value(self.result)

    @property
    def named_value(self) -> str:
        """The value with its metric's name, unless the unit says it, as in `12 calls`."""
        name = numbers.metric_name(self.result)
        return self.value if name == self.result.unit else f"{name} {self.value}"

    @property
    def interval(self) -> str:
        return "" if self.result.value is None else numbers.interval(self.result)

    @property
    def sample(self) -> str:
        return numbers.sample(self.result)

    @property
    def size(self) -> int:
        return self.result.n_trials or self.result.n_items

    @property
    def floor(self) -> str:
        return numbers.floor(self.result)

    @property
    def arm_values(self) -> str:
        is_difference = self.result.kind == "difference"
        return numbers.arm_values(self.result).replace(" -> ", " → ") if is_difference else ""

    @property
    def details(self) -> list[str]:
        """The small print under a row of results."""
        result = self.result
        found = [self.arm_values, self.sample, f"noise floor {self.floor}"]
        found += filter(None, [numbers.estimate_note(result), "uncorrected" * result.uncorrected])
        if result.p is not None:
            found.append(f"p {numbers.p_value(result.p)}")
        if result.verdict == "inconclusive" and result.resolvable is not None:
            found.append(f"could resolve {numbers.change(result, result.resolvable, signed=False)}")
        if result.standing in ("exploratory", "post-hoc"):
            found.append(result.standing.replace("-", " "))
        found += map(self._alternative, result.alternatives)
        found += map(numbers.confusion, result.confusion)
        if grounds := numbers.grounds(result):
            found.append(f"{numbers.verdict_word(result)}{grounds}")
        for rate in result.pass_rates:
            found.append(f"pass@{rate.k} {numbers.percent(rate.any)}%")
            found.append(f"pass^{rate.k} {numbers.percent(rate.all)}%")
        return list(filter(None, found))

    @property
    def conditions(self) -> list[str]:
        """The sentences that must accompany the number wherever it is shown."""
        is_unsaid = self.is_subset and self.sample not in (self.result.qualifier or "")
        subset = f"On {self.sample}." if is_unsaid else None
        # Other metrics' numbers may stand beside it, so the note says which one it is about.
        note = numbers.estimate_note(self.result)
        note = note and f"For {numbers.metric_name(self.result)}, {note}."
        return list(filter(None, [note, subset, *self.provisos]))

    @property
    def provisos(self) -> list[str]:
        """The conditions, for a place that already gives the sample."""
        waivers = (f"Waived {waiver}" for waiver in self.waivers)
        withdrawn = "Its round is withdrawn." if self.withdrawn else None
        audit = self.result.audit
        judge = correction(self.result, audit) if audit and audit.moves else None
        looks = self.looks and f"{self.looks}."
        caveats = {caveat.code: caveat.message for caveat in self.result.caveats}
        errata = map(caveats.get, ("errata", "without-errata", "with-excluded-items"))
        top_up = map(caveats.get, ("items-revised", "grew-from"))
        # The caveat that counts the errata says already that they are post hoc.
        repeated = caveats.get("post-hoc-errata", "") if "errata" in caveats else ""
        qualifier = " ".join((self.result.qualifier or "").replace(repeated, "").split())
        found = [withdrawn, qualifier, judge, *errata, *top_up, self.lineage, looks, *waivers]
        return list(filter(None, found))

    @property
    def lineage(self) -> str:
        """Say how the round was derived, and what other analyses of its answers found."""
        own = f"{self.made.capitalize()} from stored answers. " * (self.made != AS_MEASURED)
        others = "; ".join(relative.beside(self.result) for relative in self.relatives)
        return f"{own}Other analyses: {others}." if others else own.strip()

    @property
    def is_subset(self) -> bool:
        return self.result.n_total is not None and self.result.n_total > self.result.n_items

    def to_dict(self) -> dict[str, object]:
        """The result as `show --json` has it, and what the gate made of it."""
        standing = {"gated": self.gated, "waivers": self.waivers, "withdrawn": self.withdrawn}
        return self.result.model_dump(mode="json") | standing

    def _alternative(self, other: Alternative) -> str:
        limits = "" if other.low is None else numbers.limits(self.result, other.low, other.high)
        return f"{_ALTERNATIVES[other.name]} {numbers.amount(self.result, other.value)} {limits}"


@dataclass(frozen=True)
class ResultTable:
    """Results with their caveats as footnotes, each said once."""

    rows: Sequence[ResultView]
    left_out: int = 0

    @property
    def footnotes(self) -> dict[Caveat, int]:
        caveats = dict.fromkeys(caveat for row in self.rows for caveat in row.result.caveats)
        return {caveat: number for number, caveat in enumerate(caveats, 1)}

    @property
    def qualifier(self) -> str | None:
        return self.rows[0].result.qualifier


def _goal_of_claim(result: Result) -> Goal:
    outcome = held_or_failed(result.held)
    if result.expect != "no-worse":
        is_plain = result.expect == result.verdict and result.margin is None
        return Goal("prediction", "" if is_plain else f"expected {expected(result)}", outcome)
    loss = (result.delta or 0) * (-1 if result.better == "higher" else 1)
    text, margin = expected(result), result.margin or 0
    if result.delta is not None and loss <= margin and not result.held:
        worst = -(result.low or 0) if result.better == "higher" else result.high or 0
        text += (
            "; the interval crosses the target" if worst >= margin else "; the evidence falls short"
        )
    return Goal("target", text, outcome)


def expected(result: Result, *, with_margin: bool = True) -> str:
    """A claim's prediction: `improved`, or `no worse than +100.0%`."""
    margin = result.margin if with_margin else None
    if margin is not None and result.expect == "no-worse":
        sign = "-" if result.better == "higher" else "+"
        return f"no worse than {sign * bool(margin)}{numbers.change(result, margin, signed=False)}"
    if margin is not None and result.expect == "equivalent":
        return f"equivalent, within {numbers.change(result, margin, signed=False)}"
    return (numbers.verdict_word(result, result.expect) or "").replace("-", " ")


def held_or_failed(held: bool | None) -> str:
    return {True: "held", False: "failed", None: "undecided"}[held]


def _met(line: Threshold) -> str:
    if not line.applicable:
        return "not applicable"
    return {True: "met", False: "missed", None: numbers.UNMEASURED}[line.held]
