"""A judge's audit in words: its errors for each arm, its favour, and the corrected result."""

from collections.abc import Iterator, Sequence

from benchledger.core import numbers
from benchledger.core.numbers import counted, percent
from benchledger.core.result import ArmAudit, Audit, ErrorRate, Result
from benchledger.core.table import Row
from benchledger.report.layout import Line, Section, Table

UNAUDITED = "The judge has not been audited against trusted labels."


def audit_sections(results: Sequence[Result], *, in_full: bool = True) -> list[Section]:
    """One for each audited metric. Levels are shown only where nothing is compared."""
    by_metric: dict[str, list[tuple[Result, Audit]]] = {}
    for result in results:
        if result.audit and result.is_leading:
            by_metric.setdefault(result.metric, []).append((result, result.audit))
    return [_section(metric, audited, in_full) for metric, audited in by_metric.items()]


def _section(metric: str, audited: Sequence[tuple[Result, Audit]], in_full: bool) -> Section:
    shown = [pair for pair in audited if pair[0].kind == "difference"] or audited
    audits = [audit for _, audit in shown]
    first = audits[0]
    said = {numbers.subject(result): correction(result, audit) for result, audit in shown}
    lines = [Line(text, f"{subject}:") for subject, text in said.items()]
    if len(texts := set(said.values())) == 1:
        lines = [Line(texts.pop())]
    if not in_full and len(lines) == 1:
        lead = f"Audit of the judge on {metric} ({labelled(first)}):"
        text = " ".join([_disagreement(audits), lines[0].text, *cautions(first)])
        return Section("", [Line(text, lead)])
    return Section(
        f"Audit of the judge on {metric}: {labelled(first)}",
        [Line(_disagreement(audits)), errors_table(audits), *lines, *map(Line, cautions(first))],
    )


def labelled(audit: Audit) -> str:
    return f"{counted(audit.n_items, 'item')}, labelled by {'; '.join(audit.by)}"


def errors_table(audits: Sequence[Audit]) -> Table:
    arms = _arms(audits)
    rows: list[Row] = [(arm, _rate(e.false_pass), _rate(e.false_fail)) for arm, e in arms.items()]
    return Table(("arm", "false passes", "false fails"), rows, (1, 2))


def _arms(audits: Sequence[Audit]) -> dict[str, ArmAudit]:
    return {arm: errors for audit in audits for arm, errors in audit.arms.items()}


def _disagreement(audits: Sequence[Audit]) -> str:
    arms = _arms(audits).values()
    wrong = sum(arm.false_pass.wrong + arm.false_fail.wrong for arm in arms)
    return f"It disagrees with {wrong:,} of {counted(sum(arm.labels for arm in arms), 'label')}."


def _rate(errors: ErrorRate) -> str:
    tally = f"{errors.wrong:,} of {errors.of:,}"
    if errors.rate is None or errors.low is None or errors.high is None:
        return tally
    rate, low, high = (percent(n, decimals=0) for n in (errors.rate, errors.low, errors.high))
    return f"{tally}, {rate}% [{low}, {high}]"


def correction(result: Result, audit: Audit) -> str:
    """Give the corrected value, and the favour even if it may be zero: that is no proof of none."""
    said = f"No correction: {audit.uncorrected}."
    if not audit.uncorrected:
        limits = numbers.limits(result, audit.low, audit.high)
        said = f"Corrected: {numbers.amount(result, audit.value)} {limits}."
    if audit.favour is None or not audit.has_every_arm:  # A caveat explains one-sided labels.
        return said
    what = "difference" if result.kind == "difference" else "score"
    as_change = result.model_copy(update={"kind": "difference"})
    limits = numbers.limits(as_change, audit.favour_low, audit.favour_high)
    favour = f"{numbers.change(as_change, audit.favour)} {limits}"
    if not audit.moves:
        return f"{said} The judge's favour may be none: {favour}."
    return f"{said} The judge moves the {what} by {favour}."


def cautions(audit: Audit) -> Iterator[str]:
    if audit.regraded:
        yield "This is a regrade. A judge that was chosen on these labels is flattered by them."
    if audit.relabelled:
        yield f"{counted(audit.relabelled, 'label')} changed after first being recorded."
