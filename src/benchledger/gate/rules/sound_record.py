"""The rules that ask: is the record sound?"""

from collections.abc import Iterator

from benchledger.core.errors import CheckError
from benchledger.core.hashing import hash_bytes, short
from benchledger.core.numbers import counted
from benchledger.core.result import UNKNOWN_MODEL
from benchledger.core.rule_ids import RuleId
from benchledger.core.text import some_of
from benchledger.datasets.hashing import hash_dataset, is_present
from benchledger.gate.rule import Case, GatePass, Group, Remark, Remarks, Rule
from benchledger.gate.verification import flaws_of
from benchledger.history.looks import looks_at
from benchledger.history.siblings import siblings_of
from benchledger.ledger.provenance import Holder, holders
from benchledger.ledger.safekeeping import all_ignored_records, ignored_records
from benchledger.ledger.stored import ROUNDS, SEAL, StoredRound
from benchledger.ledger.tampering import Tampering, last_holding, tamperings
from benchledger.plans.file_sets import changed_files, unfetched, working_set
from benchledger.plans.plan import FileSet, PlannedDataset, each_dataset
from benchledger.shell.git import Repository
from benchledger.spec.config import Config

_MOST_NAMED = 3


def _check_seals(case: Case) -> Remarks:
    for stored in (*case.rounds, *case.broken_rounds):
        if objection := _objections(case.gate).get(stored.id):
            yield objection
        elif stored.is_sealed:
            yield from _ignored(case.gate, f"{ROUNDS}/{stored.id}")
            yield Remark("pass", f"{stored.id} matches its seal.")
        else:
            remedy = f"Finish it with `bench run {stored.experiment} --resume`, or cite another."
            yield Remark("block", f"{stored.id} has no seal: it was interrupted.", remedy)
    if case.rounds or case.broken_rounds:
        yield from _of_related_rounds(case)
        # A lost amendment may have withdrawn this very evidence.
        yield from (remark for remark in _amendments(case.gate) if remark.outcome == "block")
        yield from _unknown_history(case.gate)


def _check_every_seal(gate: GatePass) -> Remarks:
    ledger = gate.workspace.ledger
    yield from _objections(gate).values()
    yield from _amendments(gate)
    yield from _ignored(gate)
    if ledger.rounds:
        yield from _unknown_history(gate)
        sealed = counted(
            sum(not stored.seal_problems for stored in ledger.rounds.values()), "round"
        )
        yield Remark("pass", f"{sealed} checked against seals and history: nothing was changed.")


def _of_related_rounds(case: Case) -> Iterator[Remark]:
    """Object to tampering with related rounds, which could hide a dissent, a miss or a look."""
    workspace, objections = case.workspace, _objections(case.gate)
    for stored in case.rounds if objections else ():
        on_holdout = looks_at(workspace, stored) is not None
        siblings = {other.id for other in siblings_of(workspace, stored)}
        for name, objection in objections.items():
            is_related = on_holdout or name in siblings or name.startswith(f"{stored.experiment}/")
            if is_related and objection.outcome == "block":
                yield objection


def _ignored(gate: GatePass, folder: str | None = None) -> Iterator[Remark]:
    everywhere = all_ignored_records(gate.workspace)
    if ignored := everywhere and (
        ignored_records(gate.workspace, folder) if folder else everywhere
    ):
        yield Remark("warn", str(ignored.problems[0]), ignored.remedy)


def _objections(gate: GatePass) -> dict[str, Remark]:
    """Return the objection to each tampered round, including deleted rounds."""

    def audit() -> dict[str, Remark]:
        names = dict.fromkeys([*gate.workspace.ledger.rounds, *filter(None, _changes(gate))])
        return {name: remark for name in names if (remark := _objection(gate, name))}

    return gate.workspace.once("objections to rounds", audit)


def _changes(gate: GatePass) -> dict[str | None, list[Tampering]]:
    """Group the changes to records by round. Changes to amendments are under None."""

    def audit() -> dict[str | None, list[Tampering]]:
        by_round: dict[str | None, list[Tampering]] = {}
        for change in tamperings(gate.workspace):
            by_round.setdefault(change.round, []).append(change)
        return by_round

    return gate.workspace.once("tamperings", audit)


def _objection(gate: GatePass, name: str) -> Remark | None:
    ledger, changes = gate.workspace.ledger, _changes(gate).get(name, [])
    stored = ledger.rounds.get(name)
    problems = stored.seal_problems if stored and stored.seal_problems and stored.is_sealed else []
    if not (problems or changes):
        return None
    folder = f"{ROUNDS}/{name}"
    if changes and not problems and all(change.restored for change in changes):
        message = f"{name} was deleted in commit {(changes[0].commit or '')[:10]}"
        return Remark("warn", f"{message}, and is back byte for byte.", "Nothing needs to be done.")
    changes = [change for change in changes if not change.restored]
    committed = [change for change in changes if change.commit]
    remove = f"remove the round in public: `bench amend remove {name} --reason TEXT`."
    if ledger.removal(name):
        remedy = f"Its removal is recorded, so delete it: `git rm -rf {folder}`."
    elif not all(change.deleted for change in committed):
        remedy = f"The edit is in git's history, so {remove}"
    elif committed:
        source = last_holding(gate.workspace, committed[0].path)
        remedy = f"Bring it back with `git restore --source={source[:10]} {folder}`, or {remove}"
    elif stored and _only_line_ends_differ(stored):
        remedy = "Git changed its line ends. Add `ledger/** -text` to .gitattributes, clone again."
    else:
        remedy = f"Restore it with `git restore --source=HEAD {folder}`, or {remove}"
    evidence = some_of(map(str, [*problems, *changes]), _MOST_NAMED)
    file = problems[0].file if problems else changes[0].path
    return Remark("block", f"{evidence}.", remedy, file=file)


def _only_line_ends_differ(stored: StoredRound) -> bool:
    try:
        return b"\r\n" in (stored.folder / SEAL).read_bytes() and all(
            hash_bytes((stored.folder / file).read_bytes().replace(b"\r\n", b"\n")) == digest
            for file, digest in stored.seal.files.items()
        )
    except (OSError, CheckError):
        return False


def _amendments(gate: GatePass) -> Iterator[Remark]:
    ledger = gate.workspace.ledger
    problems = gate.workspace.once("amendment problems", ledger.amendment_problems)
    restore = "Restore it as it was written: `git log -- {}` shows its history."
    for problem in problems:
        yield Remark("block", f"{problem}.", restore.format(problem.file), file=problem.file)
    whole = ledger.amendments.keys() - {problem.file for problem in problems}
    for path, change in {change.path: change for change in _changes(gate).get(None, [])}.items():
        if path in whole:
            yield Remark(
                "warn", f"{change}, and has been restored.", "Nothing needs to be done.", file=path
            )
        elif path not in ledger.amendments:
            yield Remark("block", f"{change}.", restore.format(path), file=path)


def _unknown_history(gate: GatePass) -> Iterator[Remark]:
    repository = gate.workspace.git
    if repository is None:
        message = "There is no git repository, so an edit that was sealed again would not show."
        yield Remark("warn", message, "Run `git init`, and commit the ledger.")
    elif repository.is_shallow:
        message = "This clone is shallow, so edits in earlier commits would not show."
        yield Remark("warn", message, "Run `git fetch --unshallow`; in CI, set `fetch-depth: 0`.")


SEALED = Rule(
    id=RuleId.SEALED,
    group=Group.SOUND,
    summary="Blocks when a file differs from its seal, a cited round has no seal, or git history "
    "shows a record edited or deleted, also inside a merge and also when sealed again. Deleting a "
    "round needs a removal amendment. A record that is back byte for byte after a revert, one that "
    "git ignores, and a shallow clone warn.",
    why="A finished run's score that can be overwritten is no record.",
    remedy="Restore the record from git, or remove the round in public with `bench amend remove`.",
    waivable=False,
    on_evidence=_check_seals,
    on_ledger=_check_every_seal,
)


def _check_schema(case: Case) -> Remarks:
    for stored in case.rounds:
        if flaws := flaws_of(case.workspace, stored):
            yield Remark("block", f"{some_of(flaws, 3)}.")
        else:
            yield Remark("pass", f"The runs, trials and results of {stored.id} fit their schemas.")
    for cited in case.evidence:
        if cited.result.model == UNKNOWN_MODEL:
            remedy = (
                "Import the files again with `--model NAME`, or `--model none`, "
                "and cite the new round."
            )
            yield Remark("block", f"The model behind {cited.stored.id} is unknown.", remedy)


SCHEMA = Rule(
    id=RuleId.SCHEMA,
    group=Group.SOUND,
    summary="Blocks when a run, a trial or a result fails its schema, or when "
    "`results.json` is not what the rows give. A result needs its fingerprint, "
    "model and noise floor, and an unknown model blocks too. So does a finding or a"
    " decision that cannot be read.",
    why="A results file kept the scores but not the state of the corpus, so nobody can "
    "say what it measured.",
    remedy="`bench verify` lists every problem. Record the round again, and remove this "
    "one with `bench amend remove`.",
    waivable=False,
    on_evidence=_check_schema,
)


_DECLARE = "Declare the data under `datasets` in bench.yaml, run `bench pin`, and record it again."


def _check_pinned(case: Case) -> Remarks:
    for stored in case.rounds:
        plan = stored.plan
        if plan.dataset:
            yield from (_against_today(case.gate, stored, d) for d in each_dataset(plan.dataset))
        elif plan.origin == "import" or not _is_fixed_workload(stored):
            items = short(stored.recorded.item_set)
            message = f"{stored.id} has no pinned dataset, only the hash of its items ({items})."
            yield Remark("warn", message, _DECLARE)


def _is_fixed_workload(stored: StoredRound) -> bool:
    experiment = stored.plan.declaration
    return experiment.unit == "trial" or all(m.is_relative for m in experiment.metrics.values())


def _against_today(gate: GatePass, stored: StoredRound, planned: PlannedDataset) -> Remark:
    if planned.sha256 is None:
        message = f"The dataset {planned.name} had no SHA-256 when {stored.id} was recorded."
        return Remark("block", message, f"Run `bench pin {planned.name}`, and record it again.")
    config = gate.workspace.config
    used = f"{stored.id} used {planned.name} at {short(planned.sha256)}"
    if (name := _name_today(config, planned)) is None:
        message = f"{used}, which bench.yaml no longer declares."
        return Remark("warn", message, "Declare it again, so that readers can get the same data.")
    dataset = config.datasets[name]
    is_repinned = dataset.sha256 != planned.sha256
    if is_repinned and gate.workspace.added_items(stored) is None:
        today = f"pins {short(dataset.sha256)}" if dataset.sha256 else "has no pin for it"
        return Remark("block", f"{used}, and bench.yaml now {today}.")
    path = gate.workspace.root / dataset.path
    found = gate.workspace.once(("dataset", path), lambda: is_present(path) and hash_dataset(path))
    if found and found != dataset.sha256:
        remedy = f"Restore the pinned data. `bench pin {name}` shows both hashes."
        message = f"{used}, and {dataset.path} is now {short(found)}."
        return Remark("block", message, remedy, file=dataset.path)
    if stored.plan.origin == "import" and not _was_listed(stored):
        message = f"{stored.id} names {planned.name}, but its items were not checked against it."
        return Remark("warn", message, "Record it with `bench run`, or pin a table of the items.")
    if is_repinned:
        return Remark("pass", f"{used}. The pin has changed since, but none of its items has.")
    return Remark("pass", f"{used}, which is still its pin.")


def _was_listed(stored: StoredRound) -> bool:
    return stored.plan.dataset is not None and stored.plan.dataset.total_items is not None


def _name_today(config: Config, planned: PlannedDataset) -> str | None:
    """Return the dataset's current name. If it was renamed, find it by its pin or its path."""
    datasets = config.datasets.items()
    by_name = [planned.name] if planned.name in config.datasets else []
    by_pin = [name for name, dataset in datasets if dataset.sha256 == planned.sha256]
    by_path = [name for name, dataset in datasets if dataset.path == planned.path]
    return next(iter(by_name or by_pin or by_path), None)


PINNED = Rule(
    id=RuleId.PINNED,
    group=Group.SOUND,
    summary="Blocks when the dataset has no SHA-256, when its bytes differ from its pin, or when a "
    "new pin changes an item that the round used. A round with only a hash of its items warns. A "
    "fixed workload that `bench run` recorded needs no dataset.",
    why="A score on a cleaned copy of the data is not a score on the data.",
    remedy="Restore the pinned data, or run the experiment again and cite the new round.",
    on_evidence=_check_pinned,
)


def _check_provenance(case: Case) -> Remarks:
    for stored in case.rounds:
        yield from _provenance_of(case.gate, stored)


def _provenance_of(gate: GatePass, stored: StoredRound) -> Iterator[Remark]:
    plan, repository = stored.plan, gate.workspace.git
    if plan.origin == "import":
        remedy = "Record it with `bench run`, or waive this rule and say where the files came from."
        yield Remark("warn", f"{stored.id} was imported: the code that ran is unknown.", remedy)
    elif not (plan.declaration.code or plan.code.paths or plan.instrument.paths):
        remedy = "List the files under `code` and `instrument` in bench.yaml, and run again."
        yield Remark("warn", f"{stored.id} declares neither code nor instrument.", remedy)
    elif repository is None:
        message = f"There is no git repository, so no commit holds the files of {stored.id}."
        yield Remark("block", message, "Run `git init`, and commit the files that ran.")
    else:
        for holder in holders(gate.workspace, repository, stored):
            yield _of_holder(gate, repository, stored, holder)
        for name in ("code", "instrument"):
            if not getattr(plan.declaration, name):
                yield Remark("pass", f"It declares no {name}.")


def _of_holder(
    gate: GatePass, repository: Repository, stored: StoredRound, holder: Holder
) -> Remark:
    named = (f"{name} {short(files.digest or '')}" for name, files in holder.files.items())
    what, commit = f"the {' and '.join(named)} of {stored.id}", (holder.commit or "")[:10]
    if holder.in_history:
        return Remark("pass", f"Commit {commit} holds {what}.")
    if repository.is_shallow:
        message = f"This clone is shallow, and none of its commits holds {what}."
        return Remark("warn", message, "Fetch the whole history: `git fetch --unshallow`.")
    paths = [path for files in holder.files.values() for path in files.paths]
    if absent := unfetched(gate.workspace, paths):
        message = f"{absent.problems[0]} So it is unknown whether a commit holds {what}."
        return Remark("warn", message, absent.remedy)
    if commit:
        return Remark(
            "warn",
            f"Commit {commit} held {what} when it ran, and is not in this branch's history.",
            "A squash or a rebase does that. Run the experiment again, or keep the commit for "
            f"readers: `git push origin {commit}:refs/tags/measured-{commit}`.",
        )
    remedy = _how_to_commit(gate, list(holder.files.values()))
    return Remark("block", f"No commit holds {what}.", remedy)


def _how_to_commit(gate: GatePass, ran: list[FileSet]) -> str:
    pairs = [(files, working_set(gate.workspace, files.paths)) for files in ran]
    if all(then.digest == now.digest for then, now in pairs):
        paths = " ".join(path for files in ran for path in files.paths)
        return f"The working tree still has them: `git add {paths}` and commit."
    changed = [name for then, now in pairs for name in changed_files(then, now)]
    since = f"Changed since: {some_of(changed)}. " if changed else ""
    return f"{since}Commit the files as they ran, or commit today's and run again."


PROVENANCE = Rule(
    id=RuleId.PROVENANCE,
    group=Group.SOUND,
    summary="Blocks when no commit holds the `code` and `instrument` that ran. Running first and "
    "committing afterwards is fine. Where a commit held them when they ran, and a squash or a "
    "rebase has since dropped it, the rule warns and names that commit. Imported rounds, and "
    "rounds that declare neither, warn too.",
    why="A figure with no log or method behind it cannot be checked by anyone.",
    remedy="Commit the code and instrument as they ran.",
    on_evidence=_check_provenance,
)


RULES = (SEALED, SCHEMA, PINNED, PROVENANCE)
