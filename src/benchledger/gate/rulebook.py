"""Lists the built-in rules, and makes a team's own from queries whose rows are violations."""

from collections import defaultdict
from functools import partial

from benchledger.core.errors import BenchError
from benchledger.core.text import counted
from benchledger.gate.check import Remark, Remarks, block, passed
from benchledger.gate.rule import Case, Rule
from benchledger.gate.rules.claim_follows import FOLLOWS
from benchledger.gate.rules.everything_counted import COUNTED
from benchledger.gate.rules.fair_comparison import FAIR
from benchledger.gate.rules.sound_record import SOUND
from benchledger.gate.rules.writing_still_true import TRUE
from benchledger.spec.config import CONFIG_NAME, CustomRule, GateSettings

_GROUPS = (SOUND, FAIR, COUNTED, FOLLOWS, TRUE)
RULES: dict[str, Rule] = {rule.id: rule for group in _GROUPS for rule in group.rules}

_Owner = tuple[str, str] | None
"""The finding or round that a row names, as a column and its value."""


def rules_of(settings: GateSettings) -> dict[str, Rule]:
    """Return the built-in rules, followed by the team's own."""
    return RULES | {
        name: Rule(
            name,
            "The team's own rules",
            dict.fromkeys(("finding", "round", "ledger"), partial(_check_query, rule)),
            summary=f"{rule.outcome.capitalize()}s when this query gives a row: {rule.sql.strip()}",
            why=rule.message or f"It is declared under `gate.custom` in {CONFIG_NAME}.",
            remedy=rule.remedy or "See its rows with `bench query`.",
        )
        for name, rule in settings.custom.items()
    }


def _check_query(rule: CustomRule, case: Case) -> Remarks:
    owners: list[_Owner] = [("round", stored.id) for stored in case.rounds]
    if case.finding:
        owners.append(("finding", case.name))
    found = case.workspace.once(("custom", rule.sql), lambda: _violations(case, rule.sql))
    if isinstance(found, BenchError):
        message = f"Its query failed: {' '.join(map(str, found.problems))}"
        remedy = "Correct it under `gate.custom`, and try it with `bench query`."
        yield block("query-failed", message, remedy, CONFIG_NAME, waivable=False)
    # A row that names no round or finding counts against all, so the site cannot ignore it.
    elif rows := [row for owner in (*owners, None) for row in found.get(owner, ())]:
        message = f"Its query gives {counted(len(rows), 'row')}: {'; '.join(rows[:3])}"
        yield Remark(rule.outcome, "query-gives-rows", f"{rule.message or ''} {message}".strip())
    else:
        yield passed("Its query returns no row for this subject.")


def _violations(case: Case, sql: str) -> dict[_Owner, list[str]] | BenchError:
    from benchledger.query.sql import LEDGER_VIEWS, run_query

    known = {"finding": {*case.library.findings}, "round": {*case.workspace.ledger.rounds}}
    found = defaultdict(list)
    try:
        for row in run_query(case.workspace, sql, LEDGER_VIEWS).dicts():
            cells = {column.lower(): str(value) for column, value in row.items()}
            named = ((key, cells[key]) for key in known if cells.get(key) in known[key])
            found[next(named, None)].append(", ".join(f"{k}={v}" for k, v in row.items()))
    except BenchError as error:
        return error
    return found
