"""Describes a judge's audit: its errors for each arm, its bias, and the corrected result."""

from collections.abc import Iterator, Mapping, Sequence

from benchledger.core import numbers, phrases
from benchledger.core.result import ArmAudit, Audit, ErrorRate, Result
from benchledger.core.table import Table
from benchledger.core.text import counted, grouped
from benchledger.report.layout import Line, Section


def audit_sections(results: Sequence[Result], *, in_full: bool = True) -> Iterator[Section]:
    """Give a section for each audited metric. It shows levels only if there is no difference."""
    leading = (result for result in results if result.audit and result.is_leading)
    for metric, own in grouped(leading, lambda result: result.metric).items():
        shown = [result for result in own if result.kind == "difference"] or own
        audits = [result.audit for result in shown if result.audit]
        arms = {name: arm for audit in audits for name, arm in audit.arms.items()}
        wrong = sum(arm.false_pass.wrong + arm.false_fail.wrong for arm in arms.values())
        labels = counted(sum(arm.labels for arm in arms.values()), "label")
        tally = f"It disagrees with {wrong:,} of {labels}."
        said = {phrases.subject(r): correction(r, r.audit) for r in shown if r.audit}
        title, doubts = f"Audit of the judge on {metric}", [*cautions(audits[0])]
        lines = [Line(text, f"{subject}:") for subject, text in said.items()]
        lines = [Line(lines[0].text)] if len(set(said.values())) == 1 else lines
        if in_full or len(lines) > 1:
            parts: list[Line | Table] = [Line(tally), errors_table(arms), *lines]
            yield Section(f"{title}: {labelled(audits[0])}", [*parts, *map(Line, doubts)])
        else:
            text = " ".join([tally, lines[0].text, *doubts])
            yield Section("", [Line(text, f"{title} ({labelled(audits[0])}):")])


def labelled(audit: Audit) -> str:
    return f"{counted(audit.n_items, 'item')}, labelled by {'; '.join(audit.by)}"


def errors_table(arms: Mapping[str, ArmAudit]) -> Table:
    rows = [(name, _rate(arm.false_pass), _rate(arm.false_fail)) for name, arm in arms.items()]
    return Table(("arm", "false passes", "false fails"), rows, (1, 2))


def _rate(errors: ErrorRate) -> str:
    tally = f"{errors.wrong:,} of {errors.of:,}"
    if errors.rate is None or errors.low is None or errors.high is None:
        return tally
    figures = (numbers.percent(n, decimals=0) for n in (errors.rate, errors.low, errors.high))
    return "{}, {}% [{}, {}]".format(tally, *figures)


def correction(result: Result, audit: Audit) -> str:
    """Give the corrected value and the judge's bias, even if its interval includes zero."""
    said = f"No correction: {audit.uncorrected}."
    if not audit.uncorrected:
        limits = numbers.limits(result, audit.low, audit.high)
        said = f"Corrected: {numbers.amount(result, audit.value)} {limits}."
    if audit.favour is None or not audit.has_every_arm:  # A caveat explains one-sided labels.
        return said
    as_change = result.replace(kind="difference")
    limits = numbers.limits(as_change, audit.favour_low, audit.favour_high)
    favour = f"{numbers.change(as_change, audit.favour)} {limits}"
    if not audit.moves:
        return f"{said} The judge may be unbiased: {favour}."
    what = "difference" if result.kind == "difference" else "score"
    return f"{said} The judge moves the {what} by {favour}."


def cautions(audit: Audit) -> Iterator[str]:
    if audit.regraded:
        yield "This is a regrade. A judge that was chosen on these labels is flattered by them."
    if audit.relabelled:
        yield f"{counted(audit.relabelled, 'label')} changed after first being recorded."
