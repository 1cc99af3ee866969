"""Lists the gate's checks on one subject, quoting only the messages that may be shown."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from benchledger.gate.check import Check
from benchledger.gate.rulebook import RULES

_ORDER = ("block", "waived", "warn", "pass", "not-applicable")
_TALLIED = {"block": "failed", "waived": "waived", "warn": "warned", "pass": "passed"}
_OWN_RULE = "One of this team's own rules."


@dataclass(frozen=True)
class CheckLine:
    rule: str
    outcome: str
    message: str
    remedy: str
    waiver: str | None
    is_built_in: bool


class Checklist:
    def __init__(
        self,
        checks: Iterable[Check],
        shown: Callable[[Check], Check | None] = lambda _: None,
        masked: Callable[[str], str] = lambda _: "",
    ) -> None:
        """`shown` gives a check as it may be quoted, if at all, and `masked` cleans its texts."""
        ordered = sorted(checks, key=lambda check: _ORDER.index(check.outcome))
        self._tally: Counter[str] = Counter(
            outcome for _, outcome in {(c.rule, c.outcome) for c in ordered}
        )
        lines = list(dict.fromkeys(_line(check, shown(check), masked) for check in ordered))
        self.objections = [line for line in lines if line.outcome in ("block", "waived", "warn")]
        self.others = [line for line in lines if line not in self.objections]

    @property
    def raised(self) -> dict[str, dict[str, None]]:
        """The rules that objected, grouped by outcome."""
        found: dict[str, dict[str, None]] = {}
        for line in self.objections:
            found.setdefault(_TALLIED[line.outcome], {})[line.rule] = None
        return found

    @property
    def outcome(self) -> str:
        """The worst outcome of any check."""
        return next(iter(self.raised), "passed")

    @property
    def summary(self) -> str:
        tally = self._tally
        parts = [f"{tally[outcome]} {word}" for outcome, word in _TALLIED.items() if tally[outcome]]
        return ", ".join(parts) or "not checked"


def _line(check: Check, quoted: Check | None, masked: Callable[[str], str]) -> CheckLine:
    """The rule's own description stands in for a message that may not be quoted."""
    rule = RULES.get(check.rule)
    message, remedy = (rule.summary, rule.remedy) if rule else (_OWN_RULE, "")
    if quoted:
        message, remedy = masked(quoted.message), masked(quoted.remedy)
    if check.outcome not in ("block", "warn") or not check.enforced:
        remedy = ""
    outcome, waiver = check.outcome.replace("-", " "), check.waiver and masked(check.waiver)
    return CheckLine(check.rule, outcome, message, remedy, waiver, rule is not None)
