"""One computed difference or level. Every renderer shows this object and nothing else."""

from collections.abc import Sequence
from typing import Any, Literal

from pydantic import Field

from benchledger.core.errors import InputError, suggest
from benchledger.core.record import Record
from benchledger.core.rule_ids import RuleId

Verdict = Literal["improved", "regressed", "changed", "equivalent", "inconclusive", "invalid"]
Expectation = Literal["improved", "regressed", "equivalent", "no-worse", "inconclusive"]
FloorBasis = Literal["runs", "repeats", "deterministic", "unmeasured"]
Severity = Literal["note", "warn", "block"]
Standing = Literal["claim", "overall", "exploratory", "post-hoc"]
LEADING: tuple[Standing, ...] = ("claim", "overall")
"""What a round set out to measure, unlike the slices that it explores."""

UNKNOWN_MODEL = "unknown"
UNCODED = "uncoded"
"""The code of a caveat or note from ledger format 1 or 2, which stored only its sentence."""


class Caveat(Record):
    """A limit on how far one result can be trusted. `core/notices.py` says how to make one."""

    rule: RuleId
    message: str
    """The sentence for people. Its wording may change in any release."""
    severity: Severity = "note"
    """What the gate does with a finding that cites the result."""
    code: str = UNCODED
    fields: dict[str, Any] = {}
    """The values that the sentence was made from. Each code has its own."""
    public: bool = False
    """It is known to quote no item, and no text from a trial or a run."""
    redacted: "Caveat | None" = None
    """A public version, without the fields that may be private. Only some kinds have one."""

    def __hash__(self) -> int:
        return hash((self.code, self.message))

    def at(self, severity: Severity) -> "Caveat":
        """The same caveat with another severity."""
        redacted = self.redacted and self.redacted.at(severity)
        return self.model_copy(update={"severity": severity, "redacted": redacted})


class Counts(Record):
    """Trials of one arm: planned = scored + errored + skipped + missing."""

    planned: int
    scored: int
    errored: int
    skipped: int
    missing: int
    unplanned: int = 0
    """Rows for items outside the plan. They are in no result."""


class Alternative(Record):
    """The same quantity under another error policy, filling, interval or calibration."""

    name: Literal[
        "errors-fail",
        "errors-exclude",
        "least-favourable",
        "score",
        "calibrated",
        "raw",
        "without-errata",
    ]
    value: float
    low: float | None = None
    high: float | None = None


class Threshold(Record):
    """One line of the acceptance contract, against the observed level."""

    min: float | None = None
    max: float | None = None
    target: bool = False
    applicable: bool = True
    held: bool | None = None


class Flips(Record):
    """Paired items, by whether the arm scored better or worse than its comparator."""

    gained: int
    lost: int
    tied: int


class PassRate(Record):
    k: int
    any: float
    """pass@k: at least one of k attempts passes."""
    all: float
    """pass^k: all k attempts pass."""


class Confusion(Record):
    """One class's true and false positives and negatives. An item's trials count as one item."""

    label: str | None = None
    """None for counts that the trials gave."""
    tp: float
    fp: float
    fn: float
    tn: float | None = None


class Rank(Record):
    """An arm's place among `of` arms. The ranges `best` to `worst` of all arms hold together."""

    rank: int
    best: int
    worst: int
    of: int


class Wording(Record):
    """What readers see in place of a result's names. It is today's, so it is never stored."""

    metric: str | None = None
    arms: dict[str, str] = {}
    """The labels of those arms that have one."""
    rivals: tuple[str, ...] = ()

    def arm(self, name: str) -> str:
        return self.arms.get(name, name)


class ErrorRate(Record):
    """Of the answers that the labels failed, or passed: how many the judge got wrong."""

    wrong: int
    of: int
    rate: float | None = None
    low: float | None = None
    high: float | None = None


class ArmAudit(Record):
    labels: int
    false_pass: ErrorRate
    false_fail: ErrorRate


class Audit(Record):
    """The judge against trusted labels. It stands beside the result, and changes no number."""

    by: tuple[str, ...]
    n_items: int
    arms: dict[str, ArmAudit]
    favour: float | None = None
    """How far the judge raises the result above what the labels say."""
    favour_low: float | None = None
    favour_high: float | None = None
    delta: float | None = None
    """The corrected difference. A corrected level is in `level`."""
    level: float | None = None
    low: float | None = None
    high: float | None = None
    uncorrected: str | None = None
    """Why the labels give no corrected value."""
    regraded: bool = False
    """The answers were first graded otherwise, so this judge may have been chosen to suit."""
    relabelled: int = 0
    """Answers whose label was changed after it was first recorded."""

    @property
    def value(self) -> float | None:
        return self.level if self.delta is None else self.delta

    @property
    def has_every_arm(self) -> bool:
        return all(arm.labels for arm in self.arms.values())

    @property
    def moves(self) -> bool:
        """Whether the interval of the judge's favour excludes zero."""
        low, high = self.favour_low, self.favour_high
        return low is not None and high is not None and (low > 0 or high < 0)


class Result(Record):
    """One difference between arms, or one arm's level. None is unmeasured.

    A level has its value in `arm_value`, and `low` and `high` around it.
    """

    id: str
    kind: Literal["difference", "level"]
    metric: str
    arm: str
    baseline: str | None = None
    slice: dict[str, str] | None = None
    between: tuple[dict[str, str], dict[str, str]] | None = None
    """Two slices: `arm_value` is the first one's, `baseline_value` the second one's."""
    n_items: int = 0
    baseline_value: float | None = None
    arm_value: float | None = None
    scale: Literal["absolute", "relative"] = "absolute"
    """Relative: `delta`, a difference's limits and the floor are ratios minus one."""
    unit: str | None = None
    delta: float | None = None
    low: float | None = None
    high: float | None = None
    p: float | None = None
    method: str | None = None
    noise_floor: float | None
    noise_floor_basis: FloorBasis
    verdict: Verdict | None = None
    held: bool | None = None
    fingerprint: str
    model: str
    answered_by: str | None = None
    """The models that the trials name, where they are not spelt as `model` is."""
    caveats: tuple[Caveat, ...] = ()

    standing: Standing = "overall"
    expect: Expectation | None = None
    margin: float | None = None
    """On the scale of `delta`."""
    p_adjusted: float | None = None
    """The p of what was claimed, after Holm's correction."""
    better: Literal["higher", "lower"] | None = None
    direction_assumed: bool = False
    """Nobody has said that `better` is right, and the metric's name does not."""
    range: tuple[float, float] | None = None
    summary: str = "mean"
    judge: str | None = None
    qualifier: str | None = None
    n_total: int | None = None
    """Items in the whole dataset, where `n_items` is a subset of it."""
    n_trials: int | None = None
    """For a fixed workload, whose sample is its trials: those of the arm that has fewest."""
    counts: dict[str, Counts] = {}
    replicated: tuple[str, ...] = ()
    """The arms whose runs or repeats gave the floor."""
    run_variance: float | None = None
    drift_z: float | None = None
    resolvable: float | None = None
    """The smallest effect that the round could have resolved."""
    items_needed: int | None = None
    """Items that would resolve an effect of the observed size."""
    flips: Flips | None = None
    alternatives: tuple[Alternative, ...] = ()
    thresholds: tuple[Threshold, ...] = ()
    pass_rates: tuple[PassRate, ...] = ()
    formula: str | None = None
    chance: float | None = None
    """Of a level: what no skill would score. The level's `p` and verdict are against it."""
    confusion: tuple[Confusion, ...] = ()
    audit: Audit | None = None
    rank: Rank | None = None
    """Of a level, among three or more arms."""
    averaged_over: str | None = None
    """The tag, where the scores are the weighted mean of its groups."""
    weights: dict[str, float] = {}
    """Of those groups. They sum to 1."""
    uncorrected: bool = False
    """It regressed on its own interval, but not after Holm's correction."""
    wording: Wording = Field(default_factory=Wording, exclude=True)

    @property
    def named_model(self) -> str:
        """The declared model, followed by the one that answered if the trials name another."""
        return f"{self.model} (answered by {self.answered_by})" if self.answered_by else self.model

    @property
    def is_leading(self) -> bool:
        return self.standing in LEADING

    @property
    def has_rival(self) -> bool:
        return any(arm in self.wording.rivals for arm in self.arms)

    @property
    def value(self) -> float | None:
        """The number that this result is about: a difference's delta, or a level."""
        return self.delta if self.kind == "difference" else self.arm_value

    @property
    def misses_contract(self) -> bool:
        return any(line.held is False and not line.target for line in self.thresholds)

    @property
    def publishable_verdict(self) -> Verdict | None:
        """What a finding may say of it: publishing a harm needs the correction."""
        return "inconclusive" if self.uncorrected else self.verdict

    @property
    def arms(self) -> tuple[str, ...]:
        return (self.arm,) if self.baseline is None else (self.baseline, self.arm)


def result_id(
    metric: str, arm: str, baseline: str | None = None, *slices: dict[str, str] | None
) -> str:
    """`METRIC/ARM[/BASELINE]`, then `[TAG=VALUE,...]` for a slice or `[A|B]` for two."""
    path = "/".join(part for part in (metric, arm, baseline) if part is not None)
    labels = "|".join(slice_label(tags) for tags in slices if tags)
    return f"{path}[{labels}]" if labels else path


def slice_label(tags: dict[str, str]) -> str:
    return ",".join(f"{tag}={value}" for tag, value in sorted(tags.items()))


def plain_id(result: Result) -> str:
    """The id that the result would have if no claim had named it."""
    where = result.slice or {}
    slices = [where | side for side in result.between] if result.between else [where]
    return result_id(result.metric, result.arm, result.baseline, *slices)


def main_result(results: Sequence[Result]) -> Result:
    """The first claim. Without one, the main metric of the arm that a contract is about."""
    first = results[0]
    arm = next((result.arm for result in results if result.thresholds), first.arm)
    wanted = (arm, first.metric, first.baseline, first.slice)
    alike = (r for r in results if (r.arm, r.metric, r.baseline, r.slice) == wanted)
    return first if first.standing == "claim" else next(alike, first)


def claim_name(result: Result) -> str:
    """A claim on several workloads has a result for each, `NAME[item=WORKLOAD]`."""
    return result.id.partition("[")[0]


def find_result(results: Sequence[Result], wanted: str) -> Result:
    for result in results:
        if result.id == wanted:
            return result
    for result in results:
        if result.standing == "claim" and plain_id(result) == wanted:
            return result
    known = (result.id for result in results)
    raise InputError(
        f"There is no result {wanted!r}.",
        suggest(wanted, known),
        code="no-such-result",
        name=wanted,
    )
