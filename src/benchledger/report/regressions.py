"""Lays out the report of `bench check`."""

import math

from benchledger.analysis.regressions import Checked, RevisionCheck
from benchledger.core import numbers, phrases
from benchledger.core.result import Result, slice_label
from benchledger.core.rule_ids import RuleId
from benchledger.core.table import Row, Table
from benchledger.core.text import counted, some_of
from benchledger.report.layout import Line, Section

_MOST_ROWS = 12
_MOST_LINES = 3
# Equal sides are what a check hopes for, and running them in turn allows for drift.
_EXPECTED_WARNINGS = (RuleId.FRESH, RuleId.DRIFT, RuleId.VERDICT, RuleId.UNMEASURED)


def check_sections(check: RevisionCheck, *, everything: bool) -> list[Section]:
    """Show every row that fails, and only the first few that pass unless `everything` is set."""
    failing = [checked for checked in check.checks if checked.answer in ("worse", "unclear")]
    shown = check.checks if everything else check.checks[: max(_MOST_ROWS, len(failing))]
    header = ("", check.against, "working tree", "change", "95% interval", "margin", "")
    parts: list[Line | Table] = [_headline(check), Table(header, [*map(_row, shown)], range(1, 6))]
    if rest := len(check.checks) - len(shown):
        parts.append(Line(f"And {rest} more that pass: `--all` lists them."))
    advice = dict.fromkeys(_advice(each, check.runs) for each in failing if each.answer != "worse")
    caveats = [caveat for checked in check.checks for caveat in checked.result.caveats]
    blocks = [caveat for caveat in caveats if caveat.severity == "block"]
    warnings = [c for c in caveats if c.severity == "warn" and c.rule not in _EXPECTED_WARNINGS]
    doubts = dict.fromkeys(f"{caveat.rule}: {caveat.message}" for caveat in (*blocks, *warnings))
    most = None if everything else _MOST_LINES
    remarks = [*list(advice)[:most], *list(doubts)[:most], *check.notes]
    heading = (
        f"{check.experiment} ({check.arm}): the working tree against {check.against} "
        f"({check.commit[:10]}), {counted(check.runs, 'run')} each"
    )
    return [Section(heading, parts), Section("", [*map(Line, remarks)])]


def _headline(check: RevisionCheck) -> Line:
    results = [checked.result for checked in check.checks if checked.answer == check.answer]
    if check.answer == "no-worse":
        return Line("For each metric the margin holds, or no item fell.", "No worse.", "pass")
    if check.answer == "worse":
        losses = (f"{_name(r)} by {numbers.size(r, abs(r.delta or 0))}" for r in results)
        return Line(f"{some_of(losses, _MOST_LINES)}.", "Worse:", "regressed")
    names = some_of(map(_name, results), _MOST_LINES)
    text = f"a loss beyond the margin is neither shown nor ruled out for {names}."
    label = "Too noisy to tell:" if all(map(_is_only_noisy, results)) else "Cannot tell:"
    return Line(text, label, "inconclusive")


def _row(checked: Checked) -> Row:
    result = checked.result
    is_ruled_out = result.held or result.verdict == "improved"
    answers = {
        "worse": "worse",
        "unclear": "too noisy to tell" if _is_only_noisy(result) else "cannot tell",
        "no-worse": "no worse" if is_ruled_out else "no worse: no item fell",
        "no-margin": "no loss shown",
    }
    values = (numbers.level(result, n) for n in (result.baseline_value, result.arm_value))
    change = numbers.value(result), numbers.interval(result)
    margin = numbers.size(result, result.margin) if result.margin else "none"
    return _name(result), *values, *change, margin, answers[checked.answer]


def _name(result: Result) -> str:
    return phrases.metric_name(result) + (f" [{slice_label(result.slice)}]" if result.slice else "")


def _is_only_noisy(result: Result) -> bool:
    return result.delta is not None and not any(c.severity == "block" for c in result.caveats)


def _advice(checked: Checked, runs: int) -> str:
    """Say what would settle an unclear result."""
    result, option = checked.result, checked.would_settle
    if not _is_only_noisy(result):
        return f"{_name(result)} was not measured on both sides, or a fault below blocks it."
    if result.margin is None:
        return f"To settle {_name(result)}, say with `--margin` how large a loss does not matter."
    if option and option.count and option.what == "items":
        more = f"about {option.count:,} items in place of {option.now:,}"
    elif result.noise_floor_basis == "deterministic":
        more = "more items"
    else:
        growth = option.count / option.now if option and option.count else 4
        more = f"`--runs {math.ceil(runs * growth)}`"
    return f"To settle {_name(result)}, try {more}."
