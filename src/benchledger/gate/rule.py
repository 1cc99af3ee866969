"""Defines a gate rule, the evidence that it is given, and the remarks that it makes."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from benchledger.analysis.ranking import Ranking
from benchledger.core.errors import BenchError
from benchledger.core.result import Caveat, Result
from benchledger.core.rule_ids import RuleId
from benchledger.ledger.stored import StoredRound
from benchledger.ledger.workspace import Workspace

if TYPE_CHECKING:
    from benchledger.documents.library import Library
    from benchledger.documents.records import Citation, Finding


@dataclass(frozen=True)
class GatePass:
    """One pass of the gate over one project."""

    workspace: Workspace
    library: "Library"
    blocked: set[str] = field(default_factory=set)
    """The findings that the gate blocks. This is filled in before files are checked."""


@dataclass(frozen=True)
class CitedResult:
    name: str
    stored: StoredRound
    result: Result
    says: str | None = None
    line: int | None = None
    ranking: Ranking | None = None
    """Set if a ranking is cited. `result` is then its headline, or one of its differences."""
    is_disclosure: bool = False
    """Whether this is a loss or a null that the finding volunteers beside the arm's success."""

    @property
    def is_implied(self) -> bool:
        """Whether this difference is checked only because a cited ranking rests on it."""
        return self.ranking is not None and self.result.kind == "difference"


@dataclass(frozen=True)
class Case:
    """What the rules judge: a finding, or a round as if a finding cited its claims and contract."""

    workspace: Workspace
    library: "Library"
    finding: "Finding | None"
    rounds: tuple[StoredRound, ...]
    """The cited rounds that match their seals, each listed once. Rules may trust their files."""
    evidence: tuple[CitedResult, ...]
    broken_rounds: tuple[StoredRound, ...] = ()
    """The cited rounds that were interrupted or differ from their seals."""
    unresolved: "tuple[tuple[str, Citation, BenchError], ...]" = ()
    """The citations of a round or a result that the ledger does not have."""

    def stated(self, stored: StoredRound | None = None) -> list[CitedResult]:
        """List the evidence, or one round's, without the differences that a ranking implies."""
        return [c for c in self.evidence if not c.is_implied and stored in (None, c.stored)]


@dataclass(frozen=True)
class Remark:
    """What a rule says about one subject. `message` gives the measured values, even for a pass."""

    outcome: Literal["pass", "warn", "block"]
    code: str | None
    message: str
    remedy: str | None = None
    """Replaces the rule's general remedy."""
    file: str | None = None
    line: int | None = None
    waivable: bool | None = None
    """Overrides the rule's `waivable`."""
    caveat: Caveat | None = None
    """The caveat that this remark repeats, if any."""


passed = partial(Remark, "pass", None)
warning = partial(Remark, "warn")
block = partial(Remark, "block")

Remarks = Iterable[Remark]
Checker = TypeVar("Checker", bound=Callable[..., Remarks])
Target = Literal["evidence", "decision", "file", "ledger"]
"""What a function checks. It gets a `Case` for evidence. Otherwise it gets the `GatePass`, and
then the decision or the file's path."""


@dataclass(frozen=True)
class Rule:
    """One check of the gate, with a function for each kind of subject that it applies to.

    A function that makes no remark means "not applicable". The gate drops passes if there is an
    objection, applies `gate.strict` and waivers, and turns a BenchError into a block.
    """

    id: str
    group: str
    checks: dict[Target, Callable[..., Remarks]]
    summary: str
    """When the rule blocks and when it warns."""
    why: str
    """The mistake that the rule prevents."""
    remedy: str
    waivable: bool = True
    waivable_for: str = ""
    """For a rule that cannot be waived, describes the cases in which it can."""

    def also(self, target: Target) -> Callable[[Checker], Checker]:
        """Decorate a function that applies this rule to another kind of subject."""

        def add(check: Checker) -> Checker:
            self.checks[target] = check
            return check

        return add

    @property
    def on_waiving(self) -> str:
        if self.waivable:
            return "A finding can waive it with a reason."
        exception = f", except for {self.waivable_for}" if self.waivable_for else ""
        return f"It cannot be waived{exception}."

    def described(self) -> dict[str, str | bool]:
        names = ("id", "group", "summary", "why", "remedy", "waivable")
        return {name: getattr(self, name) for name in names}


class Group:
    """The rules that answer one question. A decorated function's name is its rule's id."""

    def __init__(self, question: str) -> None:
        self.question = question
        self.rules: list[Rule] = []

    def rule(self, on: Target = "evidence", **about: Any) -> Callable[[Checker], Rule]:
        """Decorate a function that makes remarks. `about` holds the fields of its `Rule`."""
        return lambda check: self._add(check.__name__, {on: check}, about)

    def caveat_rule(self, **about: Any) -> Callable[[Callable[[CitedResult], str | None]], Rule]:
        """Make a rule whose objections are the caveats that carry its id.

        The decorated function says why a result passes, or nothing if the rule does not apply.
        """

        def add(assurance: Callable[[CitedResult], str | None]) -> Rule:
            def check(case: Case) -> Remarks:
                for cited in case.evidence:
                    yield from objections(cited.result, rule.id)
                    if message := assurance(cited):
                        yield passed(message)

            rule = self._add(assurance.__name__, {"evidence": check}, about)
            return rule

        return add

    def _add(self, name: str, checks: dict[Target, Any], about: dict[str, Any]) -> Rule:
        self.rules.append(Rule(RuleId(name.replace("_", "-")), self.question, checks, **about))
        return self.rules[-1]


def objections(result: Result, rule: str, if_warning: str | None = None) -> Remarks:
    """Repeat the result's blocks and warnings under a rule. `if_warning` is a warning's remedy."""
    for caveat in result.caveats:
        if caveat.rule == rule and caveat.severity != "note":
            remedy = if_warning if caveat.severity == "warn" else None
            yield Remark(caveat.severity, caveat.code, caveat.message, remedy, caveat=caveat)


def notes(result: Result, rule: str) -> str:
    """Join the messages of all the result's caveats under a rule."""
    return " ".join(caveat.message for caveat in result.caveats if caveat.rule == rule)
