"""Defines the rules that check that findings, decisions and bound numbers are still up to date."""

from benchledger.core.errors import InputError
from benchledger.core.text import counted, grouped, some_of
from benchledger.documents.bindings import Binding, BoundFile
from benchledger.documents.decisions import same_value, setting, shown
from benchledger.documents.library import Library
from benchledger.documents.lookups import Figure, one_line, split_prose
from benchledger.documents.markers import read_listed
from benchledger.documents.outdated import lapse_of, outdatings
from benchledger.documents.records import Decision, Document
from benchledger.documents.sync import LIST_IT, unlisted_files
from benchledger.documents.typed_figures import typed_figures
from benchledger.gate.check import Remark, Remarks, block, passed, warning
from benchledger.gate.rule import Case, Group
from benchledger.plans.file_sets import unfetched

TRUE = Group("Is the writing still true?")

_IN_PROSE = "Look it up with `{{ NAME }}`, or list somebody else's figure under `quoted`."
_IN_A_FILE = "Bind it with `<!-- bench FINDING/NAME.FIELD --><!-- /bench -->` and run `bench sync`."
_SUPERSEDE = "write a decision that supersedes this one (`bench new decision SLUG`)."


@TRUE.rule(
    summary="Blocks when a current finding cites a withdrawn round, or a round whose instrument, "
    "judge or items have changed since, unless an amendment declares the change equivalent. Also "
    "blocks when a metric's corrected direction reverses a cited verdict. Warns when items were "
    "added, when the code, a model or a param has changed, and when today's analysis or contract "
    "would give another result.",
    why="A figure that stays on the page after it is superseded goes on being quoted.",
    remedy="Record a new round and cite it, or give the finding the status `historical`, "
    "`superseded` or `withdrawn`.",
    waivable=False,
)
def current(case: Case) -> Remarks:
    for stored in (*case.rounds, *case.broken_rounds):
        stated = case.stated(stored)
        for change in outdatings(case.workspace, stored, [cited.result.id for cited in stated]):
            remedy, line = change.remedy, stated[0].line if stated else None
            if change.effect != "withdrawn":
                declared = stored.plan.declaration
                if absent := unfetched(case.workspace, [*declared.code, *declared.instrument]):
                    remedy = f"{absent.problems[0]} {absent.remedy} If this remains: {remedy}"
            code = f"round-{change.effect}" if change.blocks else "changed-since"
            objection = block if change.blocks else warning
            yield objection(code, f"{change.message}.", remedy, line=line)
        if stored in case.rounds:
            yield passed(f"{stored.id} is not withdrawn, and no later change affects it.")


@TRUE.rule(
    on=["finding", "round", "decision"],
    summary="Blocks when a bound number is stale, cannot be resolved, or comes from a finding that "
    "is blocked or not current, and when a look-up in a finding or a decision cannot be resolved. "
    "Warns about bound numbers in a file that `gate.files` does not list, and about figures that "
    "were typed by hand and look like results.",
    why="A number that is copied by hand may be mistyped, and is not updated with its result.",
    remedy="Run `bench sync`, and replace typed results with look-ups or bound numbers.",
)
def numbers(case: Case) -> Remarks:
    if document := case.finding or case.decision:
        yield from _check_prose(case, document)
    if case.finding and (summary := case.finding.summary_as_body()):
        yield from _check_prose(case, summary)


def _check_prose(case: Case, document: Document) -> Remarks:
    try:
        figures = sum(isinstance(piece, Figure) for piece in split_prose(case.library, document))
        yield passed(f"{counted(figures, 'look-up')} resolved; no typed result found.")
    except InputError as error:
        # No waiver helps, since a page cannot be written around a missing number.
        for p in error.problems:
            yield block(error.code, p.cause, "Correct the look-up.", p.file, p.line, waivable=False)
    title_line = document.line_of("title")
    yield from _typed(case, document.title, document.path, title_line, _IN_PROSE)
    yield from _typed(case, document.body, document.path, document.body_line, _IN_PROSE)
    if "{{" in document.title:
        message = "The title has a look-up, but look-ups work only in the prose."
        yield warning("look-up-in-title", message, "Move it to the prose.", line=title_line)


@numbers.also("file")
def _check_file(case: Case) -> Remarks:
    name, text = case.name, read_listed(case.workspace.root, case.name)
    try:
        bindings = BoundFile(case.library, name, text, case.blocked.__contains__).bindings
    except InputError as error:
        yield from (block(error.code, p.cause, error.remedy, name, p.line) for p in error.problems)
        return
    # One cause is reported once, however many numbers it affects.
    wrong = (binding for binding in bindings if binding.error or binding.is_stale)
    alike = grouped(wrong, lambda b: b.withheld or (b.error and b.error.problems) or b.marker.start)
    yield from (_objection(*group) for group in alike.values())
    yield from _typed(case, text, name, 1, _IN_A_FILE)
    if bindings:
        yield passed(f"{counted(len(bindings), 'bound number')} up to date.")


@numbers.also("ledger")
def _check_unlisted_files(case: Case) -> Remarks:
    for problem in unlisted_files(case.library):
        yield warning("file-unlisted", problem.cause, LIST_IT, problem.file, problem.line)


def _objection(binding: Binding, *others: Binding) -> Remark:
    marker, code, remedy = binding.marker, "number-stale", "Run `bench sync`."
    if error := binding.error:
        code, cause = error.code, "; ".join(map(str, error.problems))
        remedy = error.remedy or "Correct the marker, or remove it."
    elif binding.withheld:
        code, cause = "number-withheld", f"is still shown, though {binding.withheld}."
    elif marker.lookup is None:
        cause = "the table differs from the ledger's results."
    else:
        cause = f"shows {one_line(binding.shown)!r} where the ledger gives {binding.wanted!r}."
    if others:
        cause += f" Likewise {len(others):,} more, as far as line {others[-1].marker.line}."
    return block(code, f"{marker.target}: {cause}", remedy, line=marker.line)


def _typed(case: Case, text: str, path: str, first_line: int, remedy: str) -> Remarks:
    experiments = case.workspace.config.experiments.values()
    metrics = dict.fromkeys(metric for experiment in experiments for metric in experiment.metrics)
    remedy += " If it is not a result, put it in backticks."
    for line, figures in typed_figures(text, metrics).items():
        message = f"Typed by hand, and looks like a result: {some_of(figures)}."
        yield warning("typed-figure", message, remedy, path, first_line + line - 1)


@TRUE.rule(
    on=["decision"],
    summary="Blocks when an accepted decision rests on a withdrawn finding or round, or when a "
    "setting that it `locks` has changed. Warns when a finding that it rests on is not current.",
    why="A default that was chosen by an experiment can be changed later with no record of why.",
    remedy=f"Restore the setting, or {_SUPERSEDE}",
)
def decision(case: Case) -> Remarks:
    record = case.decision
    if record is None or case.library.status_of(record) != "accepted":
        return
    yield from (_check_ground(case.library, record, slug) for slug in record.findings)
    for position, lock in enumerate(record.locks):
        line = record.line_of("locks", position)
        locked = f"It locks {lock.key} in {lock.file} at {shown(lock.value, lock.key)}"
        try:
            found = setting(case.workspace.root, lock)
        except InputError as error:
            message = f"{locked}, which cannot be checked: {error.problems[0]}"
            yield block(error.code, message, "Correct the lock or the file.", line=line)
            continue
        if not same_value(found, lock.value):
            message = f"{locked}, which is now {shown(found, lock.key)}."
            yield block("lock-broken", message, line=line)
        yield passed(f"{locked}, which holds.")


def _check_ground(library: Library, record: Decision, slug: str) -> Remark:
    line, remedy = record.line_of("findings"), f"Rest it on a current finding, or {_SUPERSEDE}"
    if (finding := library.findings.get(slug)) is None:
        message = f"It rests on {slug}, which cannot be read."
        return block("finding-unreadable", message, "Correct the finding.", line=line)
    lapse = lapse_of(library, finding)
    if lapse and lapse.withdrawn:
        return block("grounds-gone", f"Its grounds are gone: {lapse.reason}.", remedy, line=line)
    # Calling a finding historical, or listing its successor too, shows that someone has looked.
    has_successor = any(newer.slug in record.findings for newer in library.superseded_by(finding))
    if lapse and finding.status != "historical" and not has_successor:
        message = f"Its grounds are not current: {lapse.reason}."
        remedy += f" Or give {slug} the status `historical`."
        return warning("grounds-outdated", message, remedy, line=line)
    return passed(f"It rests on {slug}, which is {library.status_of(finding)}.")
