"""Defines a gate rule and the evidence that it is given."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import StrEnum
from typing import TYPE_CHECKING, Literal

from benchledger.analysis.ranking import Ranking
from benchledger.core.errors import BenchError
from benchledger.core.result import Caveat, Result
from benchledger.core.rule_ids import RuleId
from benchledger.ledger.stored import StoredRound
from benchledger.ledger.workspace import Workspace

if TYPE_CHECKING:
    from benchledger.documents.library import Library
    from benchledger.documents.records import Citation, Decision, Finding


@dataclass(frozen=True)
class GatePass:
    """One pass of the gate over one project."""

    workspace: Workspace
    library: "Library"
    blocked: frozenset[str] = frozenset()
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
    """It is a loss or a null that the finding need not have cited, beside the arm's success."""

    @property
    def is_implied(self) -> bool:
        """Return whether this difference is checked only because a cited ranking rests on it."""
        return self.ranking is not None and self.result.kind == "difference"


@dataclass(frozen=True)
class Case:
    """What the rules judge: a finding, or a round as if a finding cited its claims and contract."""

    gate: GatePass
    finding: "Finding | None"
    rounds: tuple[StoredRound, ...]
    """The cited rounds that match their seals, each listed once. Rules may trust their files."""
    evidence: tuple[CitedResult, ...]
    broken_rounds: tuple[StoredRound, ...] = ()
    """Cited rounds that are interrupted or differ from their seal."""
    unresolved: "tuple[tuple[str, Citation, BenchError], ...]" = ()
    """The citations of a round or a result that the ledger does not have."""

    @property
    def workspace(self) -> Workspace:
        return self.gate.workspace

    def evidence_from(self, stored: StoredRound) -> list[CitedResult]:
        return [cited for cited in self.evidence if cited.stored.id == stored.id]


class Group(StrEnum):
    SOUND = "Is the record sound?"
    FAIR = "Was it a fair comparison?"
    COUNTED = "Is everything counted?"
    FOLLOWS = "Does the claim follow?"
    TRUE = "Is the writing still true?"
    OWN = "The team's own rules"


@dataclass(frozen=True)
class Remark:
    """What a rule says about one subject. `message` gives the measured values, even for a pass."""

    outcome: Literal["pass", "warn", "block"]
    message: str
    remedy: str | None = None
    """Replaces the rule's general remedy, if this case has a more exact one."""
    file: str | None = None
    line: int | None = None
    waivable: bool | None = None
    """Overrides the rule's `waivable` for this case."""
    caveat: Caveat | None = None
    """The caveat that this remark repeats, if any."""


Remarks = Iterable[Remark]


@dataclass(frozen=True, kw_only=True)
class Rule:
    """One check of the gate, with a function for each kind of subject that it applies to.

    A function that returns no remark means "not applicable". The gate drops passes if there is an
    objection, applies `gate.strict` and waivers, and turns a BenchError into a block.
    """

    id: str
    group: Group
    summary: str
    """When it blocks and when it warns."""
    why: str
    """The failure that it prevents."""
    remedy: str
    waivable: bool = True
    waivable_for: str = ""
    """For a rule that cannot be waived, describes the cases in which it can."""
    on_evidence: Callable[[Case], Remarks] | None = None
    on_decision: "Callable[[GatePass, Decision], Remarks] | None" = None
    on_file: Callable[[GatePass, str], Remarks] | None = None
    """Called for each file of `gate.files`, with its path from the project's root."""
    on_ledger: Callable[[GatePass], Remarks] | None = None

    @property
    def on_waiving(self) -> str:
        if self.waivable:
            return "A finding can waive it with a reason."
        exception = f", except for {self.waivable_for}" if self.waivable_for else ""
        return f"It cannot be waived{exception}."

    def described(self) -> dict[str, str | bool]:
        names = ("id", "group", "summary", "why", "remedy", "waivable")
        return {name: getattr(self, name) for name in names}


Assurance = Callable[[CitedResult], str | None]
"""Says why a cited result passes, or returns None if the rule does not apply to it."""


def from_caveats(rule: RuleId, assurance: Assurance) -> Callable[[Case], Remarks]:
    def check(case: Case) -> Remarks:
        for cited in case.evidence:
            yield from objections(cited, rule)
            if message := assurance(cited):
                yield Remark("pass", message)

    return check


def objections(cited: CitedResult, rule: RuleId) -> Remarks:
    for caveat in cited.result.caveats:
        if caveat.rule == rule and caveat.severity != "note":
            yield Remark(caveat.severity, caveat.message, caveat=caveat)


def notes(cited: CitedResult, rule: RuleId) -> str:
    return " ".join(caveat.message for caveat in cited.result.caveats if caveat.rule == rule)
