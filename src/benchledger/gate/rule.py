"""Defines a gate rule and the evidence that it is given."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from benchledger.analysis.ranking import Ranking
from benchledger.core.errors import BenchError
from benchledger.core.result import Result
from benchledger.core.rule_ids import RuleId
from benchledger.gate.check import Remarks, objections, passed
from benchledger.ledger.stored import StoredRound
from benchledger.ledger.workspace import Workspace

if TYPE_CHECKING:
    from benchledger.documents.library import Library
    from benchledger.documents.records import Citation, Finding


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
    """Whether this is a loss or a null result that the finding discloses beside a success."""

    @property
    def is_implied(self) -> bool:
        """Whether this difference is checked only because a cited ranking rests on it."""
        return self.ranking is not None and self.result.kind == "difference"


@dataclass(frozen=True)
class Case:
    """What the rules are given: the project, and the evidence of the finding or round at hand."""

    library: "Library"
    finding: "Finding | None" = None
    """None for a round, which is judged as if a finding cited its claims and contract."""
    rounds: tuple[StoredRound, ...] = ()
    """The cited rounds that match their seals, each listed once. Rules may trust their files."""
    evidence: tuple[CitedResult, ...] = ()
    broken_rounds: tuple[StoredRound, ...] = ()
    """The cited rounds that were interrupted or differ from their seals."""
    unresolved: "tuple[tuple[str, Citation, BenchError], ...]" = ()
    """The citations of a round or a result that the ledger does not have."""
    blocked: frozenset[str] = frozenset()
    """When a file is checked, the findings that the gate blocks."""

    @property
    def workspace(self) -> Workspace:
        return self.library.workspace

    def stated(self, stored: StoredRound | None = None) -> list[CitedResult]:
        """List the evidence, or one round's, without the differences that a ranking implies."""
        return [c for c in self.evidence if not c.is_implied and stored in (None, c.stored)]


Checker = Callable[..., Remarks]
Target = Literal["evidence", "decision", "file", "ledger"]
"""What a function checks. It gets a `Case`, and then the decision or the file's path, if any."""


@dataclass(frozen=True)
class Rule:
    """One check of the gate, with a function for each kind of subject that it applies to.

    A function that makes no remark means "not applicable". The gate drops passes if there is an
    objection, applies `gate.strict` and waivers, and turns a BenchError into a block.
    """

    id: str
    group: str
    checks: dict[Target, Checker]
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
        return lambda check: self.checks.setdefault(target, check)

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
