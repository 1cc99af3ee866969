"""An experiment as `bench.yaml` declares it. Field docstrings are the manual's key reference."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from benchledger.core.record import Record
from benchledger.spec.fields import (
    Json,
    RelativePaths,
    Text,
    Texts,
    as_list,
    as_text,
    empty_if_none,
)
from benchledger.spec.formula import Formula
from benchledger.spec.metric import CHANCE, Claim, ContractLine, Metric
from benchledger.spec.read import Read
from benchledger.spec.roles import Declaration, Role

Seconds = Annotated[float, Field(ge=0)]

COST = "cost_usd"
WINS = "wins"
"""The metric that `pairwise` gives."""
_MOST_CALLS = 1024
_LONGEST_CALL = 7 * 24 * 3600

DATASET_TAG = "dataset"
"""The tag that says which dataset of a suite an item is from."""


class Arm(Declaration):
    label: Annotated[Text | None, Role.WORDS] = None
    """What readers see in place of the arm's name."""
    params: Annotated[dict[str, Json], Role.MEASUREMENT] = {}
    """Passed to a function as keyword arguments, and to a command as JSON in `BENCH_PARAMS`."""
    command: Annotated[Text | None, Role.MEASUREMENT] = None
    """Overrides the experiment's command."""
    code: Annotated[RelativePaths, Role.MEASUREMENT] = ()
    """Files that only this arm depends on. A change to them buys only this arm's answers again."""
    model: Annotated[Text | None, Role.MEASUREMENT] = None
    """Overrides the experiment's model."""
    role: Annotated[Literal["reference", "rival"] | None, Role.ANALYSIS] = None
    """`reference` marks a ceiling, which is never a control. `rival` marks somebody else's system
    or a yardstick: readers then see "ahead" or "behind", and no number or JSON verdict changes."""
    ref: Annotated[Text | None, Role.MEASUREMENT] = None
    """A git revision to take the `code` from. The instrument and the data are today's."""
    setup: Annotated[Text | None, Role.MEASUREMENT] = None
    """An untimed command before each run. State settles after it, and is compared per arm."""
    version: Annotated[Text | None, Role.MEASUREMENT] = None
    """A command that prints the version of a system that lives outside the repository."""
    was: Annotated[Texts, Role.OPERATION] = ()
    """The arm's former name, so that renaming it needs no new run."""

    def role_of(self, key: str, other: Self) -> Role:
        if key == "role" and "reference" not in (self.role, other.role):
            return Role.WORDS
        return super().role_of(key, other)


class StateProbe(Declaration):
    command: Annotated[Text | None, Role.MEASUREMENT] = None
    """Prints one JSON object that describes the system. Imported rounds need none."""
    zero: Annotated[Texts, Role.MEASUREMENT] = ()
    """Keys that must be 0, such as the length of a queue. Nested keys are written `a.b`."""
    ignore: Annotated[Texts, Role.MEASUREMENT] = ()
    """Keys that a run itself changes."""
    settle: Annotated[Seconds, Role.OPERATION] = 2
    """Seconds between the two readings that must agree before the first run."""
    wait: Annotated[Seconds, Role.OPERATION] = 600
    """Seconds to wait for the system to drain and settle before giving up."""


class Average(Declaration):
    over: Annotated[Text, Role.ANALYSIS]
    """The tag whose groups are averaged, such as a question's type. Each needs 10 items."""
    weights: Annotated[dict[Text, Annotated[float, Field(gt=0)]], Role.ANALYSIS] = {}
    """Each value's weight, in any proportion: equal by default. Every group must be named."""


def suite_prefix(dataset: str) -> str:
    """What goes before an item's id where the datasets of a suite use the same ids."""
    return f"{dataset}/"


def _lone(value: Any) -> Any:
    """A list of one dataset is no suite."""
    return next(iter(value), None) if isinstance(value, list | tuple) and len(value) < 2 else value


def _lower_none(value: Any) -> Any:
    return "none" if isinstance(value, str) and value.lower() == "none" else value


class Experiment(Declaration):
    label: Annotated[Text | None, Role.WORDS] = None
    """What readers see in place of the experiment's name."""
    question: Annotated[Text | None, Role.WORDS] = None
    """What the experiment is meant to answer. Editing it reruns nothing."""
    publish: Annotated[bool, Role.OPERATION] = False
    """Puts its rounds on the site although no published finding cites them."""
    was: Annotated[Texts, Role.OPERATION] = ()
    """The experiment's former name, whose rounds stay its own."""
    dataset: Annotated[Text | tuple[Text, ...] | None, BeforeValidator(_lone), Role.MEASUREMENT] = (
        None
    )
    """The dataset to attempt, or a list of them for a suite. Imports and workloads need none."""
    split: Annotated[Text | None, Role.MEASUREMENT] = None
    """One of the dataset's splits. Each dataset of a suite must have it."""
    command: Annotated[Text | None, Role.MEASUREMENT] = None
    """A Python function, `FILE.py:NAME`, called as `NAME(item, **params)`, or a shell command that
    is started for each run. Without it, results are only imported."""
    grade: Annotated[Text | None, Role.GRADING] = None
    """Scores the answers, blind to the arm: a function called as `NAME(item, answer)`, or a shell
    command. A change needs no new run."""
    read: Annotated[Read, Role.ANALYSIS] = Read()
    """How to read the files of an import, or what `command` writes, as trials."""
    pairwise: Annotated[Text | None, Role.GRADING] = None
    """In place of `grade`: a function called as `NAME(item, first, second)`, with two arms' answers
    in both orders. It returns `first`, `second` or `tie`, and gives the metric `wins`."""
    manual: Annotated[bool, Role.OPERATION] = False
    """`dvc repro` never starts it. Experiments on a holdout are always manual."""
    code: Annotated[RelativePaths, Role.MEASUREMENT] = ()
    """The system under test. A change reruns the experiment."""
    instrument: Annotated[RelativePaths, Role.GRADING] = ()
    """What does the measuring: scorer, judge prompt, verifier. A change ends comparability."""
    model: Annotated[Text, BeforeValidator(_lower_none), Role.MEASUREMENT]
    """The model under test, or `none` when no model takes part."""
    judge: Annotated[Text | None, Role.GRADING] = None
    """The model that grades the answers."""
    state: Annotated[
        StateProbe | Literal["none"] | None, BeforeValidator(_lower_none), Role.MEASUREMENT
    ] = None
    """How to read the system's state, or `none` for a system that has none."""
    arms: Annotated[
        dict[str, Annotated[Arm, BeforeValidator(empty_if_none)]],
        Field(min_length=1),
        Role.MEASUREMENT,
    ]
    """The configurations, by name."""
    matrix: Annotated[
        dict[Text, Annotated[tuple[Json, ...], Field(min_length=1), BeforeValidator(as_list)]],
        Role.MEASUREMENT,
    ] = {}
    """Values by factor. Each combination is an arm with those `params`, named like
    `k-3.prompt-short`. The first is the default `baseline`. `model` sets the arm's model too."""
    baseline: Annotated[Text | None, Role.ANALYSIS] = None
    """The arm that the others are compared with. One arm alone needs none."""
    order: Annotated[
        tuple[Text, ...] | Literal["batches", "interleaved", "together"] | None, Role.MEASUREMENT
    ] = None
    """The arms in run order, `batches` (the default for functions), `interleaved`, or `together`
    (one execution runs every arm)."""
    repeats: Annotated[Annotated[int, Field(ge=1)] | None, Role.MEASUREMENT] = None
    """Executions of the command per run: 1 by default, and 3 when interleaved."""
    errors: Annotated[Literal["fail", "exclude"] | None, Role.ANALYSIS] = None
    """An errored trial takes the worst score (the default for bounded metrics) or is left out."""
    metrics: Annotated[dict[str, Metric], Field(min_length=1), Role.ANALYSIS]
    """The columns that are scores. The first is the main one."""
    unit: Annotated[Literal["item", "trial"], Role.ANALYSIS] = "item"
    """`trial` declares a fixed workload, repeated, whose trials are the sample."""
    cluster: Annotated[Text | None, Role.ANALYSIS] = None
    """A tag whose items are not independent of each other, such as a conversation."""
    slices: Annotated[Texts, Role.ANALYSIS] = ()
    """Tags to break the results down by. Each pair of them is also cross-tabulated."""
    average: Annotated[Average | None, Role.ANALYSIS] = None
    """Scores are the weighted mean of a tag's groups, and a suite's of its datasets."""
    axis: Annotated[Text | None, Role.ANALYSIS] = None
    """A numeric tag, such as workers or context length, to give each arm's curve along."""
    tags: Annotated[Texts, Role.ANALYSIS] = ()
    """More columns to keep."""
    never_pool: Annotated[Texts, Role.ANALYSIS] = ()
    """Tags that no published result may average or compare across."""
    qualifier: Annotated[Text | None, Role.WORDS] = None
    """The sentence that must go wherever the numbers go."""
    claims: Annotated[dict[str, Claim], Role.ANALYSIS] = {}
    """Predictions, frozen in the plan."""
    contract: Annotated[tuple[ContractLine, ...], Role.ANALYSIS] = ()
    """Acceptance thresholds on observed values."""
    timeout: Annotated[Annotated[float, Field(gt=0)] | None, Role.OPERATION] = None
    """Seconds that a shell command may take, each time that it is started."""
    concurrency: Annotated[int, Field(ge=1, le=_MOST_CALLS), Role.OPERATION] = 1
    """Calls of a function in flight, over all arms. With a claim on a timing, a change needs a new
    run."""
    retries: Annotated[int, Field(ge=0), Role.OPERATION] = 3
    """Further tries after a time-out, a lost connection, or a status of 408, 429 or 5xx."""
    call_timeout: Annotated[float, Field(gt=0, le=_LONGEST_CALL), Role.OPERATION] = 600
    """Seconds that one try of a function's call may take."""
    budget: Annotated[dict[str, Annotated[float, Field(gt=0)]], Role.OPERATION] = {}
    """The most that a round may spend, as the sum of a metric: `{cost_usd: 20}`."""
    stop: Annotated[Literal["early"] | None, Role.OPERATION] = None
    """`early` checks the main claim after each fifth of the items, and ends once it is settled."""
    ok_exit: Annotated[tuple[int, ...], BeforeValidator(as_list), Role.OPERATION] = ()
    """Exit codes to accept besides 0."""
    shards: Annotated[int, Field(ge=1), Role.OPERATION] = 1
    """Parts that each run's items are split into, to run in parallel."""

    @model_validator(mode="before")
    @classmethod
    def _average_a_suite(cls, keys: Any) -> Any:
        """Over its datasets, unless it says otherwise."""
        if isinstance(keys, dict) and isinstance(_lone(keys.get("dataset")), list | tuple):
            average = keys.get("average") or {}
            if isinstance(average, dict) and average.get("over", DATASET_TAG) == DATASET_TAG:
                # Naming each keeps one that a round lacks from being averaged away.
                weights = average.get("weights") or dict.fromkeys(
                    (str(as_text(name)) for name in keys["dataset"]), 1
                )
                return keys | {"average": average | {"over": DATASET_TAG, "weights": weights}}
        return keys

    def role_of(self, key: str, other: Self) -> Role:
        if key == "concurrency" and (self.claims_a_timing or other.claims_a_timing):
            return Role.MEASUREMENT
        return super().role_of(key, other)

    @property
    def claims_a_timing(self) -> bool:
        claimed = {claim.metric for claim in self.claims.values()}
        return any(metric.is_relative for name, metric in self.metrics.items() if name in claimed)

    @property
    def datasets(self) -> tuple[str, ...]:
        return tuple(as_list(self.dataset))

    @property
    def is_suite(self) -> bool:
        return isinstance(self.dataset, tuple)

    @property
    def control(self) -> str:
        return self.baseline or next(iter(self.arms))

    @property
    def candidates(self) -> tuple[str, ...]:
        """The arms on trial: neither the baseline nor a reference, or else the baseline."""
        others = (n for n, a in self.arms.items() if n != self.control and a.role != "reference")
        return tuple(others) or (self.control,)

    @property
    def primary_claims(self) -> tuple[str, ...]:
        """Every claim but the guardrails, which say `no-worse`."""
        return tuple(name for name, claim in self.claims.items() if claim.expect != "no-worse")

    @property
    def probe(self) -> StateProbe | None:
        return self.state if isinstance(self.state, StateProbe) else None

    @property
    def refs(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(arm.ref for arm in self.arms.values() if arm.ref))

    @property
    def working_code(self) -> tuple[str, ...]:
        """`code`, unless every arm takes it from a revision."""
        return () if all(arm.ref for arm in self.arms.values()) else self.code

    @property
    def listed_files(self) -> tuple[str, ...]:
        """All the paths under `code`, the arms' own `code`, and `instrument`."""
        own = (path for arm in self.arms.values() for path in arm.code)
        return (*self.code, *own, *self.instrument)

    def own_part(self, arm: str) -> Self:
        """Declare one arm so that the experiment's `code` and `command` are only the arm's own."""
        own, shared = self.arms.get(arm, Arm()), (*self.code, *self.instrument)
        keys = {"code": own.code, "command": None if own.ref else own.command}
        return self.model_copy(update={**keys, "instrument": shared, "arms": {arm: Arm()}})

    @property
    def has_setup(self) -> bool:
        return any(arm.setup for arm in self.arms.values())

    @property
    def is_runnable(self) -> bool:
        return all(self.command_of(arm) for arm in self.arms)

    @property
    def slice_tags(self) -> tuple[str, ...]:
        """The tags that results are broken down by."""
        implied = filter(
            None,
            [
                self.average.over if self.average else None,
                self.axis,
                DATASET_TAG if self.is_suite else None,
            ],
        )
        return tuple(dict.fromkeys([*self.slices, *implied]))

    @property
    def kept_tags(self) -> tuple[str, ...]:
        """Every tag that the declaration names anywhere: the only ones that are recorded."""
        filters = [metric.where for metric in self.metrics.values()]
        filters += [line.where for line in self.contract]
        for claim in self.claims.values():
            filters += [claim.where, *(claim.between or ())]
        named = [*filter(None, [self.cluster]), *self.slice_tags, *self.tags, *self.never_pool]
        filtered = (tag for where in filters for tag in where if tag != "item")
        return tuple(dict.fromkeys([*named, *filtered, *self.label_columns]))

    @property
    def number_columns(self) -> dict[str, tuple[float, float] | None]:
        """The columns of numbers that each trial records, with the range of each."""
        own = {name: metric.range for name, metric in self.metrics.items() if not metric.formula}
        return own | {
            c: None for formula in self._formulas for c in formula.numbers if c not in own
        }

    @property
    def label_columns(self) -> tuple[str, ...]:
        """The columns of classes that formulas read. They are recorded as tags are."""
        labels = dict.fromkeys(column for formula in self._formulas for column in formula.labels)
        return tuple(column for column in labels if column not in self.number_columns)

    @property
    def expected_columns(self) -> tuple[str, ...]:
        """The columns that every arm should write. A metric with `where` may have no items."""
        whole = {name: metric for name, metric in self.metrics.items() if not metric.where}
        return tuple(dict.fromkeys(c for name in whole for c in whole[name].columns(name)))

    @property
    def _formulas(self) -> list[Formula]:
        return [metric.parsed for metric in self.metrics.values() if metric.parsed]

    @property
    def spending_metrics(self) -> tuple[str, ...]:
        """The columns whose sums are what a round spends. `cost_usd` need not be declared."""
        names = dict.fromkeys([*self.number_columns, COST])
        earned = {name for name, metric in self.metrics.items() if metric.direction == "higher"}
        return tuple(
            m for m in names if m in self.budget or (self.is_in_dollars(m) and m not in earned)
        )

    def is_in_dollars(self, metric: str) -> bool:
        unit = self.metrics[metric].unit if metric in self.metrics else None
        return metric == COST or (unit or "").lower() in ("usd", "$")

    def arms_bound_by(self, line: ContractLine) -> tuple[str, ...]:
        return (line.arm,) if line.arm else self.candidates

    def comparator_of(self, claim: Claim) -> str | None:
        """None where the claim is about one arm: two of its slices, or its level."""
        if self.rests_on_chance(claim):
            return None
        return claim.against or (None if claim.between else self.control)

    def rests_on_chance(self, claim: Claim) -> bool:
        """A claim on the baseline does so without saying, if its metric has a `chance`."""
        if claim.against or claim.between:
            return claim.against == CHANCE and CHANCE not in self.arms
        metric = self.metrics.get(claim.metric)
        return claim.arm == self.control and metric is not None and metric.chance is not None

    def command_of(self, arm: str) -> str | None:
        return self.arms[arm].command or self.command

    def model_of(self, arm: str) -> str:
        return self.arms[arm].model or self.model

    def renames_since(self, earlier: Self) -> dict[str, str]:
        """Today's name of each arm of `earlier` that `was` carries over."""
        return {
            former: name
            for name, arm in self.arms.items()
            for former in arm.was
            if former in earlier.arms and former not in self.arms and name not in earlier.arms
        }

    def with_arms_renamed(self, names: Mapping[str, str]) -> Self:
        def renamed(record: Record, *keys: str) -> dict[str, Any]:
            return {key: names.get(getattr(record, key), getattr(record, key)) for key in keys}

        order = self.order
        return self.model_copy(
            update={
                **renamed(self, "baseline"),
                "arms": {names.get(name, name): arm for name, arm in self.arms.items()},
                "order": tuple(names.get(a, a) for a in order)
                if isinstance(order, tuple)
                else order,
                "claims": {
                    name: claim.model_copy(update=renamed(claim, "arm", "against"))
                    for name, claim in self.claims.items()
                },
                "contract": tuple(c.model_copy(update=renamed(c, "arm")) for c in self.contract),
            }
        )

    def with_arms_named_as(self, earlier: Self) -> Self:
        return self.with_arms_renamed(
            {new: old for old, new in self.renames_since(earlier).items()}
        )
