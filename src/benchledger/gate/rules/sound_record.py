"""Defines the rules that check that a round's records, data and code are intact."""

from benchledger.core.hashing import short
from benchledger.core.result import UNKNOWN_MODEL
from benchledger.core.text import counted, some_of
from benchledger.datasets.hashing import hash_dataset, is_present
from benchledger.gate.check import Remark, Remarks, block, passed, warning
from benchledger.gate.rule import Case, Group
from benchledger.gate.verification import flaws_of
from benchledger.history.looks import looks_at
from benchledger.history.siblings import siblings_of
from benchledger.ledger.provenance import Holder, holders
from benchledger.ledger.safekeeping import (
    Tampering,
    commits_holding,
    ignored_records,
    tamperings,
    unknown_history,
)
from benchledger.ledger.stored import ROUNDS, SEAL, StoredRound
from benchledger.ledger.workspace import Workspace
from benchledger.plans.file_sets import changed_files, unfetched, working_set
from benchledger.plans.plan import PlannedDataset, each_dataset

SOUND = Group("Is the record sound?")

_NOTHING_TO_DO = "Nothing needs to be done."


@SOUND.rule(
    summary="Blocks when a file differs from its seal, when a cited round has no seal, or when "
    "git's history shows that a record was edited or deleted, even inside a merge or under a new "
    "seal. Deleting a round needs a removal amendment. Warns when a deleted record has been "
    "restored exactly, when git ignores a record, and when the clone is shallow.",
    why="Nobody can trust a score that could have been overwritten after its run.",
    remedy="Restore the record from git, or remove the round in public with `bench amend remove`.",
    waivable=False,
)
def sealed(case: Case) -> Remarks:
    workspace = case.workspace
    if not (case.rounds or case.broken_rounds):
        return
    tampered = _tampered_rounds(workspace)
    for stored in (*case.rounds, *case.broken_rounds):
        if stored.id in tampered:
            yield tampered[stored.id]
        elif stored.is_sealed:
            yield passed(f"{stored.id} matches its seal.")
        else:
            remedy = f"Finish it with `bench run {stored.experiment} --resume`, or cite another."
            yield block("no-seal", f"{stored.id} has no seal: it was interrupted.", remedy)
        yield from _blind_spots(workspace, f"{ROUNDS}/{stored.id}")
    # Tampering with a related round could hide a disagreement, a missed threshold or a look.
    for stored in case.rounds if tampered else ():
        on_holdout = looks_at(workspace, stored) is not None
        siblings = {other.id for other in siblings_of(workspace, stored)}
        for name, objection in tampered.items():
            is_related = on_holdout or name in siblings or name.startswith(f"{stored.experiment}/")
            if is_related and objection.outcome == "block":
                yield objection
    # A lost amendment may have withdrawn this very evidence.
    yield from (remark for remark in _tampered_amendments(workspace) if remark.outcome == "block")


@sealed.also("ledger")
def _check_every_seal(case: Case) -> Remarks:
    workspace = case.workspace
    yield from _tampered_rounds(workspace).values()
    yield from _tampered_amendments(workspace)
    yield from _blind_spots(workspace)
    if rounds := workspace.ledger.rounds.values():
        whole = counted(sum(not stored.seal_problems for stored in rounds), "round")
        yield passed(f"{whole} checked against seals and history: nothing was changed.")


def _blind_spots(workspace: Workspace, folder: str | None = None) -> Remarks:
    """Warn if git ignores records, or if git's history cannot be searched."""
    if ignored := ignored_records(workspace, folder):
        yield warning(ignored.code, ignored, "Commit the records, or other clones will lack them.")
    if workspace.ledger.rounds and (unknown := unknown_history(workspace)):
        remedy = "Run `git fetch --unshallow`; in CI, set `fetch-depth: 0`."
        yield warning(unknown.code, unknown, remedy if workspace.git else "Run `git init`.")


def _tampered_rounds(workspace: Workspace) -> dict[str, Remark]:
    """Return the gate's remark on each round that was edited or deleted."""

    def audit() -> dict[str, Remark]:
        damaged = (r.id for r in workspace.ledger.unsound_rounds if r.is_sealed)
        changes: dict[str, list[Tampering]] = {name: [] for name in damaged}
        for change in tamperings(workspace):
            if change.round:
                changes.setdefault(change.round, []).append(change)
        return {name: _objection(workspace, name, own) for name, own in changes.items()}

    return workspace.once("tampered rounds", audit)


def _objection(workspace: Workspace, name: str, changes: list[Tampering]) -> Remark:
    stored, folder = workspace.ledger.rounds.get(name), f"{ROUNDS}/{name}"
    problems = stored.seal_problems if stored and stored.is_sealed else []
    lasting = [change for change in changes if not change.restored]
    if not (problems or lasting):
        message = f"{changes[0]}, and the round is back byte for byte."
        return warning("record-restored", message, _NOTHING_TO_DO)
    committed = [change for change in lasting if change.commit]
    remove = f"remove the round in public: `bench amend remove {name} --reason TEXT`."
    if workspace.ledger.removal(name):
        remedy = f"Its removal is recorded, so delete it: `git rm -rf {folder}`."
    elif not all(change.deleted for change in committed):
        remedy = f"The edit is in git's history, so {remove}"
    elif problems and stored and b"\r\n" in (stored.read_file(SEAL) or b""):
        remedy = "Git changed its line ends. Add `ledger/** -text` to .gitattributes, clone again."
    else:
        commits = commits_holding(workspace, committed[0].path) if committed else []
        source = commits[0][:10] if commits else "HEAD"
        remedy = f"Bring it back with `git restore --source={source} {folder}`, or {remove}"
    evidence = some_of(map(str, [*problems, *lasting]), 3)
    file = problems[0].file if problems else lasting[0].path
    return block("round-changed", f"{evidence}.", remedy, file)


def _tampered_amendments(workspace: Workspace) -> Remarks:
    ledger = workspace.ledger
    problems = {p.file: p for p in workspace.once("amendment problems", ledger.amendment_problems)}
    changes = {change.path: change for change in tamperings(workspace) if not change.round}
    for path, found in (changes | problems).items():
        if path in ledger.amendments and path not in problems:
            message = f"{found}, and has been restored."
            yield warning("record-restored", message, _NOTHING_TO_DO, path)
        else:
            remedy = f"Restore it as it was written: `git log -- {path}` shows its history."
            yield block("amendment-changed", f"{found}.", remedy, path)


@SOUND.rule(
    summary="Blocks when a run, a trial or a result fails its schema, when the rows do not give "
    "the recorded results, when the model is unknown, or when a finding or a decision cannot be "
    "read. Every result needs a fingerprint, a model and a noise floor.",
    why="A score that was kept without its model and conditions does not say what was measured.",
    remedy="`bench verify` lists every problem. Record the round again, and remove this one with "
    "`bench amend remove`.",
    waivable=False,
)
def schema(case: Case) -> Remarks:
    for stored in case.rounds:
        if flaws := flaws_of(case.workspace, stored):
            yield block("fails-schema", f"{some_of(flaws, 3)}.")
        yield passed(f"The runs, trials and results of {stored.id} fit their schemas.")
    remedy = "Import the files again with `--model NAME` or `--model none`, and cite the new round."
    for cited in (cited for cited in case.evidence if cited.result.model == UNKNOWN_MODEL):
        yield block("model-unknown", f"The model behind {cited.stored.id} is unknown.", remedy)


@SOUND.rule(
    summary="Blocks when the dataset has no SHA-256, when its bytes differ from that pin, or when "
    "a new pin changes an item that the round used. Warns when a round has no dataset, only a hash "
    "of its items. A fixed workload that `bench run` recorded needs no dataset.",
    why="A score on a cleaned copy of the data cannot be compared with a score on the original.",
    remedy="Restore the pinned data, or run the experiment again and cite the new round.",
)
def pinned(case: Case) -> Remarks:
    for stored in case.rounds:
        plan = stored.plan
        if plan.dataset:
            yield from (_pin_today(case.workspace, stored, d) for d in each_dataset(plan.dataset))
        elif plan.origin == "import" or not _is_workload(stored):
            items = short(stored.recorded.item_set)
            message = f"{stored.id} has no pinned dataset, only the hash of its items ({items})."
            remedy = "Declare the data under `datasets`, run `bench pin`, and record it again."
            yield warning("no-dataset", message, remedy)


def _is_workload(stored: StoredRound) -> bool:
    """Tell whether the round repeats fixed workloads, or has only times and percentiles."""
    return stored.plan.declaration.unit == "trial" or all(
        result.scale == "relative" and not result.formula for result in stored.recorded.results
    )


def _pin_today(workspace: Workspace, stored: StoredRound, planned: PlannedDataset) -> Remark:
    """Compare the pin that a round froze with today's pin and today's data."""
    if planned.sha256 is None:
        message = f"The dataset {planned.name} had no SHA-256 when {stored.id} was recorded."
        return block("unpinned", message, f"Run `bench pin {planned.name}`, and record it again.")
    used = f"{stored.id} used {planned.name} at {short(planned.sha256)}"
    datasets = workspace.config.datasets
    by_pin = (each for each in datasets.values() if each.sha256 == planned.sha256)
    by_path = (each for each in datasets.values() if each.path == planned.path)
    if not (dataset := datasets.get(planned.name) or next(by_pin, None) or next(by_path, None)):
        remedy = "Declare it again, so that readers can get the same data."
        return warning("dataset-gone", f"{used}, which bench.yaml no longer declares.", remedy)
    is_repinned = dataset.sha256 != planned.sha256
    if is_repinned and workspace.added_items(stored) is None:
        today = f"pins {short(dataset.sha256)}" if dataset.sha256 else "has no pin for it"
        return block("pin-changed", f"{used}, and bench.yaml now {today}.")
    path = workspace.root / dataset.path
    found = workspace.once(("dataset", path), lambda: is_present(path) and hash_dataset(path))
    if found and found != dataset.sha256:
        message = f"{used}, and {dataset.path} is now {short(found)}."
        return block("data-changed", message, file=dataset.path)
    if stored.plan.origin == "import" and (stored.plan.dataset or planned).total_items is None:
        message = f"{stored.id} names {planned.name}, but its items were not checked against it."
        remedy = "Record it with `bench run`, or pin a table of the items."
        return warning("items-unchecked", message, remedy)
    if is_repinned:
        return passed(f"{used}. The pin has changed since, but none of its items has.")
    return passed(f"{used}, which is still its pin.")


@SOUND.rule(
    summary="Blocks when no commit holds the `code` and `instrument` that ran. You may run first "
    "and commit afterwards. Warns when a squash or a rebase has dropped the commit that held them, "
    "when the round was imported, and when it declares neither code nor instrument.",
    why="Nobody can check a figure without the code that produced it.",
    remedy="Commit the code and instrument as they ran.",
)
def provenance(case: Case) -> Remarks:
    for stored in case.rounds:
        plan, name = stored.plan, stored.id
        if plan.origin == "import":
            remedy = "Use `bench run`, or waive this rule and say where the files came from."
            yield warning("imported", f"{name} was imported, so its code is unknown.", remedy)
        elif not (plan.declaration.code or plan.code.paths or plan.instrument.paths):
            remedy = "List the files under `code` and `instrument` in bench.yaml, and run again."
            yield warning("no-code", f"{name} declares neither code nor instrument.", remedy)
        elif case.workspace.git is None:
            message = f"There is no git repository, so no commit holds the files of {name}."
            yield block("no-repository", message, "Run `git init`, and commit the files that ran.")
        else:
            for holder in holders(case.workspace, case.workspace.git, stored):
                yield _of_holder(case.workspace, stored, holder)
            for part in ("code", "instrument"):
                if not getattr(plan.declaration, part):
                    yield passed(f"It declares no {part}.")


def _of_holder(workspace: Workspace, stored: StoredRound, holder: Holder) -> Remark:
    named = (f"{name} {short(files.digest or '')}" for name, files in holder.files.items())
    what, commit = f"the {' and '.join(named)} of {stored.id}", (holder.commit or "")[:10]
    if holder.in_history:
        return passed(f"Commit {commit} holds {what}.")
    if unknown_history(workspace):
        message = f"This clone is shallow, and none of its commits holds {what}."
        return warning("history-unknown", message, "Fetch the rest: `git fetch --unshallow`.")
    ran = holder.files.values()
    paths = [path for files in ran for path in files.paths]
    if absent := unfetched(workspace, paths):
        message = f"{absent.problems[0]} So it is unknown whether a commit holds {what}."
        return warning(absent.code, message, absent.remedy)
    if commit:
        message = f"Commit {commit} held {what} when it ran, and is not in this branch's history."
        remedy = "A squash or a rebase does that. Run the experiment again, or keep the commit for "
        remedy += f"readers: `git push origin {commit}:refs/tags/measured-{commit}`."
        return warning("commit-dropped", message, remedy)
    pairs = [(files, working_set(workspace, files.paths)) for files in ran]
    remedy = f"The working tree still has them: `git add {' '.join(paths)}` and commit."
    if any(then.digest != now.digest for then, now in pairs):
        changed = some_of(name for pair in pairs for name in changed_files(*pair)) or "the files"
        remedy = f"Changed since: {changed}. Commit the files as they ran, or run again."
    return block("uncommitted", f"No commit holds {what}.", remedy)
