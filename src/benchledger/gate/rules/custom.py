"""Runs a team's own rules. Each is a query over the ledger whose rows are violations."""

from collections.abc import Collection
from dataclasses import dataclass, field
from functools import partial

from benchledger.core.errors import BenchError
from benchledger.core.numbers import counted
from benchledger.gate.rule import Case, GatePass, Group, Remark, Remarks, Rule
from benchledger.spec.config import CONFIG_NAME, CustomRule, GateSettings

_MOST_SHOWN = 3
_OWNER_COLUMNS = ("finding", "round")

_Owner = tuple[str, str] | None
"""The column and value that a violation belongs to, or None for the ledger as a whole."""


@dataclass
class _Violations:
    count: int = 0
    examples: list[str] = field(default_factory=list)


def custom_rules(settings: GateSettings) -> list[Rule]:
    return [
        Rule(
            id=name,
            group=Group.OWN,
            summary=f"{rule.outcome.capitalize()}s when this query gives a row: {rule.sql.strip()}",
            why=rule.message or f"It is declared under `gate.custom` in {CONFIG_NAME}.",
            remedy=rule.remedy or "See its rows with `bench query`.",
            on_evidence=partial(_check_evidence, rule),
            on_ledger=partial(_check_ledger, rule),
        )
        for name, rule in settings.custom.items()
    ]


def _check_evidence(rule: CustomRule, case: Case) -> Remarks:
    owners: list[_Owner] = [("round", stored.id) for stored in case.rounds]
    if case.finding:
        owners.append(("finding", case.finding.slug))
    # A row that names no owner is everybody's, or the site would publish past it.
    return [_remark(rule, case.gate, [*owners, None])]


def _check_ledger(rule: CustomRule, gate: GatePass) -> Remarks:
    return [_remark(rule, gate, [None])]


def _remark(rule: CustomRule, gate: GatePass, owners: Collection[_Owner]) -> Remark:
    found = gate.workspace.once(("custom", rule.sql), lambda: _violations(gate, rule.sql))
    if isinstance(found, BenchError):
        message = f"Its query failed: {' '.join(map(str, found.problems))}"
        remedy = "Correct it under `gate.custom`, and try it with `bench query`."
        return Remark("block", message, remedy, file=CONFIG_NAME, waivable=False)
    ours = [found[owner] for owner in owners if owner in found]
    if not ours:
        return Remark("pass", "Its query returns no row for this subject.")
    count = counted(sum(each.count for each in ours), "row")
    examples = "; ".join([row for each in ours for row in each.examples][:_MOST_SHOWN])
    return Remark(rule.outcome, f"{rule.message or ''} Its query gives {count}: {examples}".strip())


def _violations(gate: GatePass, sql: str) -> dict[_Owner, _Violations] | BenchError:
    from benchledger.query.sql import LEDGER_VIEWS, run_query

    known = {
        "finding": gate.library.findings.keys(),
        "round": gate.workspace.ledger.rounds.keys(),
    }
    found: dict[_Owner, _Violations] = {}
    try:
        answer = run_query(gate.workspace, sql, LEDGER_VIEWS)
        for row in answer.dicts():
            cells = {column.lower(): str(value) for column, value in row.items()}
            named = ((key, cells[key]) for key in _OWNER_COLUMNS if cells.get(key) in known[key])
            violations = found.setdefault(next(named, None), _Violations())
            violations.count += 1
            if violations.count <= _MOST_SHOWN:
                violations.examples.append(", ".join(f"{k}={v}" for k, v in row.items()))
    except BenchError as error:
        return error
    return found
