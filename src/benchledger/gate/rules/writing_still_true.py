"""The rules that ask: is the writing still true?"""

from typing import Literal

from benchledger.core.errors import BenchError, InputError
from benchledger.core.numbers import counted
from benchledger.core.rule_ids import RuleId
from benchledger.core.text import some_of
from benchledger.documents.bindings import Binding, bindings_in
from benchledger.documents.library import Library
from benchledger.documents.locks import same_value, setting, shown
from benchledger.documents.lookups import Figure, one_line, split_prose
from benchledger.documents.markers import read_listed
from benchledger.documents.outdated import outdatings
from benchledger.documents.records import Decision, Finding, Lock
from benchledger.documents.standing import lapse_of
from benchledger.documents.sync import LIST_IT, unlisted_files
from benchledger.documents.typed_figures import typed_figures
from benchledger.gate.rule import Case, GatePass, Group, Remark, Remarks, Rule
from benchledger.plans.file_sets import unfetched


def _check_current(case: Case) -> Remarks:
    for stored in (*case.rounds, *case.broken_rounds):
        results = [cited.result.id for cited in case.evidence_from(stored) if not cited.is_implied]
        changes = outdatings(case.workspace, stored, results)
        line = next((cited.line for cited in case.evidence_from(stored)), None)
        path = case.finding.path if case.finding else None
        declared = stored.plan.declaration if changes and stored in case.rounds else None
        absent = declared and unfetched(case.workspace, [*declared.code, *declared.instrument])
        for change in changes:
            outcome: Literal["block", "warn"] = "block" if change.blocks else "warn"
            remedy = change.remedy
            if absent and change.effect != "withdrawn":
                remedy = f"{absent.problems[0]} {absent.remedy} If this remains: {remedy}"
            yield Remark(outcome, f"{change.message}.", remedy, path, line)
        if not changes and stored in case.rounds:
            message = f"{stored.id} is not withdrawn, and no change since bears on what is cited."
            yield Remark("pass", message)


CURRENT = Rule(
    id=RuleId.CURRENT,
    group=Group.TRUE,
    summary="Blocks when a current finding cites a withdrawn round, or one whose instrument, "
    "judge, items or choice of items have changed since, unless an amendment says that the new "
    "instrument is equivalent; and when a corrected direction reverses a cited verdict. Warns when "
    "items were added, the code, a model or a param has changed, or today's analysis or contract "
    "would make "
    "something else of the round.",
    why="Figures that had been superseded stayed on the page, and went on being quoted.",
    remedy="Record a new round and cite it, or give the finding the status `historical`, "
    "`superseded` or `withdrawn`.",
    waivable=False,
    on_evidence=_check_current,
)


_NOT_A_RESULT = "If it is not a result, put it in backticks."
_IN_PROSE = (
    "Look it up in the prose with `{{ NAME }}`, or list somebody else's figure under a "
    f"finding's `quoted`. {_NOT_A_RESULT}"
)
_IN_A_FILE = (
    "Bind it with `<!-- bench FINDING/NAME.FIELD --><!-- /bench -->` and run `bench sync`. "
    f"{_NOT_A_RESULT}"
)


def _of_finding(case: Case) -> Remarks:
    if case.finding:
        yield from _of_document(case.gate, case.finding)
        if summary := case.finding.summary_as_body():
            yield from _of_document(case.gate, summary)


def _of_document(gate: GatePass, document: Finding | Decision) -> Remarks:
    try:
        pieces = split_prose(gate.library, document)
    except InputError as error:
        # A page cannot be written around a missing number, whatever reason is given.
        for problem in error.problems:
            remedy = "Correct the look-up."
            yield Remark("block", problem.cause, remedy, problem.file, problem.line, waivable=False)
    else:
        figures = sum(isinstance(piece, Figure) for piece in pieces)
        yield Remark("pass", f"{counted(figures, 'look-up')} resolved; no typed result found.")
    title_line = document.lines[("title",)]
    yield from _typed(gate, document.title, document.path, title_line, _IN_PROSE)
    yield from _typed(gate, document.body, document.path, document.body_line, _IN_PROSE)
    if "{{" in document.title:
        message = "The title holds a look-up, which only the prose resolves."
        yield Remark("warn", message, "Move it to the prose.", document.path, title_line)


def _of_file(gate: GatePass, name: str) -> Remarks:
    file = read_listed(gate.workspace.root, name)
    try:
        bindings = bindings_in(gate.library, file, gate.blocked.__contains__)
    except InputError as error:
        for problem in error.problems:
            yield Remark("block", problem.cause, error.remedy, name, problem.line)
        return
    # One cause is said once, however many numbers it reaches.
    alike: dict[str | int, list[Binding]] = {}
    for binding in (b for b in bindings if b.error or b.is_stale):
        cause = binding.withheld or _cause(binding.error) or binding.marker.start
        alike.setdefault(cause, []).append(binding)
    yield from (_objection(name, *group) for group in alike.values())
    yield from _typed(gate, file.text, name, 1, _IN_A_FILE)
    if bindings:
        yield Remark("pass", f"{counted(len(bindings), 'bound number')} up to date.")


def _of_unlisted_files(gate: GatePass) -> Remarks:
    for problem in unlisted_files(gate.library):
        yield Remark("warn", problem.cause, LIST_IT, problem.file, problem.line)


def _cause(error: BenchError | None) -> str:
    return "; ".join(map(str, error.problems)) if error else ""


def _objection(name: str, binding: Binding, *others: Binding) -> Remark:
    marker, remedy = binding.marker, "Run `bench sync`."
    if binding.error:
        cause = _cause(binding.error)
        remedy = binding.error.remedy or "Correct the marker, or remove it."
    elif binding.withheld:
        cause, remedy = f"is still shown, though {binding.withheld}.", "`bench sync` takes it out."
    elif marker.lookup is None:
        cause = "the table differs from the ledger's results."
    else:
        cause = f"shows {one_line(binding.shown)!r} where the ledger gives {binding.wanted!r}."
    if others:
        cause += f" Likewise {len(others):,} more, as far as line {others[-1].marker.line}."
    return Remark("block", f"{marker.target}: {cause}", remedy, name, marker.line)


def _typed(gate: GatePass, text: str, path: str, first_line: int, remedy: str) -> Remarks:
    experiments = gate.workspace.config.experiments.values()
    metrics = dict.fromkeys(metric for experiment in experiments for metric in experiment.metrics)
    for line, figures in typed_figures(text, metrics).items():
        message = f"Typed by hand, and looks like a result: {some_of(figures)}."
        yield Remark("warn", message, remedy, path, first_line + line - 1)


NUMBERS = Rule(
    id=RuleId.NUMBERS,
    group=Group.TRUE,
    summary="Blocks when a bound number is stale, cannot be resolved, or comes from a finding "
    "that is blocked or not current, and when a look-up in a finding or a decision cannot be "
    "resolved. Bound numbers in a file that `gate.files` does not list warn. "
    "Hand-typed figures that look like results warn, with file and line.",
    why="A new baseline never reached the README, and a count was copied wrongly into a report.",
    remedy="Run `bench sync`, and replace typed results with look-ups or bound numbers.",
    on_evidence=_of_finding,
    on_decision=_of_document,
    on_file=_of_file,
    on_ledger=_of_unlisted_files,
)


_SUPERSEDE = "write a decision that supersedes this one (`bench new decision SLUG`)."


def _check_decision(gate: GatePass, decision: Decision) -> Remarks:
    if gate.library.status_of(decision) == "accepted":
        yield from (_ground(gate.library, decision, slug) for slug in decision.findings)
        yield from (_lock(gate, decision, lock) for lock in decision.locks)


def _ground(library: Library, decision: Decision, slug: str) -> Remark:
    place = decision.path, decision.lines[("findings",)]
    remedy = f"Rest it on a current finding, or {_SUPERSEDE}"
    if slug not in library.findings:
        return Remark("block", f"It rests on {slug}, which cannot be read.", "Correct it.", *place)
    finding = library.findings[slug]
    lapse, status = lapse_of(library, finding), library.status_of(finding)
    if lapse and lapse.withdrawn:
        return Remark("block", f"Its grounds are gone: {lapse.reason}.", remedy, *place)
    # Calling a finding historical, or listing its successor too, shows that someone has looked.
    reviewed = finding.status == "historical" or any(
        newer.slug in decision.findings for newer in library.superseded_by(finding)
    )
    if lapse and not reviewed:
        remedy = f"Give {slug} the status `historical`, rest on a current finding, or {_SUPERSEDE}"
        return Remark("warn", f"Its grounds are not current: {lapse.reason}.", remedy, *place)
    return Remark("pass", f"It rests on {slug}, which is {status}.")


def _lock(gate: GatePass, decision: Decision, lock: Lock) -> Remark:
    locked = f"It locks {lock.key} in {lock.file} at {shown(lock.value, lock.key)}"
    try:
        found = setting(gate.workspace.root, lock)
    except InputError as error:
        message = f"{locked}, which cannot be checked: {error.problems[0]}"
        return Remark("block", message, "Correct the lock or the file.", decision.path, lock.line)
    if same_value(found, lock.value):
        return Remark("pass", f"{locked}, which holds.")
    message = f"{locked}, which is now {shown(found, lock.key)}."
    return Remark("block", message, f"Restore it, or {_SUPERSEDE}", decision.path, lock.line)


DECISION = Rule(
    id=RuleId.DECISION,
    group=Group.TRUE,
    summary="Blocks when an accepted decision rests on a withdrawn finding or round, or a setting "
    "that it `locks` has changed. Warns when a finding under it is not current.",
    why="A default was chosen by an ablation, and later changed with no record of why.",
    remedy=f"Restore the setting, or {_SUPERSEDE}",
    on_decision=_check_decision,
)


RULES = (CURRENT, NUMBERS, DECISION)
