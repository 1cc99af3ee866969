"""Finds the rounds given to `bench compare` as `EXPERIMENT@REVISION`, an id or a folder."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from tempfile import mkdtemp

from benchledger.core.errors import InputError, Problem, no_such, suggest
from benchledger.core.notices import Note
from benchledger.core.result import main_result
from benchledger.history.across_rounds import RoundArm
from benchledger.ledger.format import read_record
from benchledger.ledger.records import Seal
from benchledger.ledger.store import AMENDMENTS, Ledger, rounds_matching
from benchledger.ledger.stored import ITEMS, PLAN, ROUNDS, SEAL, StoredRound
from benchledger.ledger.workspace import Workspace
from benchledger.reading.inputs import named_inputs
from benchledger.shell import lfs
from benchledger.spec.config import CONFIG_NAME
from benchledger.spec.loading import find_root


class RoundInputs:
    def __init__(self, scratch: Path) -> None:
        """Rounds from other revisions are checked out under `scratch`."""
        self._scratch = scratch
        self.notes: list[str] = []
        self.alerts: list[str] = []

    @cached_property
    def workspace(self) -> Workspace | None:
        try:
            return Workspace(find_root(Path()))
        except InputError:
            return None

    @property
    def ledger(self) -> Ledger:
        """Today's ledger, whose amendments say what is withdrawn or equivalent."""
        return self.workspace.ledger if self.workspace else Ledger(self._scratch)

    def sides(self, arguments: Sequence[tuple[str | None, object]]) -> list[RoundArm]:
        """Resolve each pair of an optional name and an input. Return nothing if none is a round."""
        found = [self._find(str(what)) if isinstance(what, Path) else None for _, what in arguments]
        rounds = [each for each in found if each]
        for what in (what for (_, what), each in zip(arguments, found, strict=True) if not each):
            if isinstance(what, Path) and not what.exists() and (rounds or "@" in str(what)):
                known = [*self.workspace.config.experiments] if self.workspace else []
                name = str(what).partition("@")[0].partition(":")[0]
                message = f"{what} is neither a file nor a round of a project here."
                raise InputError(message, suggest(name, known), code="no-such-input", name=name)
            if rounds:
                raise InputError(
                    f"{rounds[0].stored.id} is a recorded round, but another input is not.",
                    "Compare rounds with rounds, or files with files.",
                    code="files-mixed-with-rounds",
                )
        for name, stored in {each.stored.id: each.stored for each in rounds}.items():
            stored.require_whole()
            if withdrawal := self.ledger.withdrawal(stored):
                message = f"{name} is withdrawn: {withdrawal.reason}"
                self.alerts.append(Note(message, "round-withdrawn", {"round": name}))
        if len(rounds) == 1 and not rounds[0].arm:
            declared = rounds[0].stored.plan.declaration
            arms = dict.fromkeys([declared.control, *declared.arms])
            return [RoundArm(arm, rounds[0].stored, arm) for arm in arms]
        return self._named([name for name, _ in arguments], rounds) if rounds else []

    def _named(self, names: Sequence[str | None], rounds: Sequence[RoundArm]) -> list[RoundArm]:
        arms = [each.arm or self._usual_arm(each.stored, rounds) for each in rounds]
        sides: dict[tuple[str, str], RoundArm] = {}
        for name, (typed, stored, _), arm in zip(names, rounds, arms, strict=True):
            if arm not in stored.plan.declaration.arms:
                raise no_such("arm", arm, stored.plan.declaration.arms, stored.id)
            if same := sides.get((stored.id, arm)):
                message = f"{same.name} and {typed} are the same round, {stored.id}."
                raise InputError(message, "`bench log` lists the rounds.", code="same-round-twice")
            own = f"{typed}:{arm}" if len(set(arms)) > 1 else typed
            sides[stored.id, arm] = RoundArm(name or own, stored, arm)
        return list(sides.values())

    def _usual_arm(self, stored: StoredRound, rounds: Sequence[RoundArm]) -> str:
        """Choose the arm that another input names, or else the one that the last round is about."""
        declared = stored.plan.declaration
        wanted = (*(r.arm for r in rounds), main_result(rounds[-1].stored.recorded.results).arm)
        arm = next((a for a in wanted if a in declared.arms), declared.candidates[0])
        message = f"The arm {arm} of each round is compared. Add `:ARM` to pick another."
        if len(declared.arms) > 1 and message not in self.notes:
            self.notes.append(Note(message, "arm-assumed", {"arm": arm}))
        return arm

    def _find(self, text: str) -> RoundArm | None:
        """Find the round that `ROUND` or `ROUND:ARM` names. Without `:ARM`, the arm is empty."""
        name, arm = text, ""
        if ":" in text and not Path(text).exists():
            name, _, arm = text.rpartition(":")
        if not name or (stored := self._round(name)) is None:
            return None
        ending = stored.id.rpartition("-")[2]
        return RoundArm(ending if ending in name or Path(name).exists() else name, stored, arm)

    def _round(self, name: str) -> StoredRound | None:
        if _is_round_folder(folder := Path(name)):
            round_id = read_record(Seal, folder / SEAL, str(folder / SEAL)).round
            return StoredRound(self._scratch, round_id, folder)
        if folder.exists() or (workspace := self.workspace) is None:
            return None
        experiment, at, revision = name.partition("@")
        is_known = self.ledger.rounds_of(experiment) or experiment in workspace.config.experiments
        if at and is_known:
            root = Path(mkdtemp(dir=self._scratch))
            return _at_revision(workspace, experiment, revision or "HEAD", root)
        if is_known or rounds_matching(name, self.ledger.rounds):
            return workspace.round_named(name)
        return None


def _at_revision(workspace: Workspace, experiment: str, revision: str, root: Path) -> StoredRound:
    """Check out, under `root`, the newest round that was sealed and not withdrawn at a revision."""
    if (repository := workspace.git) is None:
        raise InputError(f"{experiment}@{revision} needs a git repository.", code="no-repository")
    name_today = workspace.ledger.name_today(experiment)
    today = workspace.config.experiments.get(name_today)
    names = {experiment, name_today, *(today.was if today else ())}
    folders = [AMENDMENTS, *(f"{ROUNDS}/{name}" for name in names)]
    commit = repository.commit_of(revision)
    files = repository.tree(commit, folders)
    for move in () if files else repository.moves(CONFIG_NAME):
        files = files or repository.tree(commit, folders, move.old)

    def check_out(paths: Sequence[str]) -> None:
        for path in paths:
            if (root / path).resolve().is_relative_to(root.resolve()):
                (root / path).parent.mkdir(parents=True, exist_ok=True)
                content = files[path].read()
                large = lfs.fetched(repository, path, content)
                (root / path).write_bytes(large.read_bytes() if large else content)

    check_out([f for f in files if f.startswith(AMENDMENTS) or f.endswith((PLAN, SEAL))])
    if not (stored := Ledger(root, lambda: dict.fromkeys(names, experiment)).latest(experiment)):
        remedy = f"`git log --oneline -- {ROUNDS}/{experiment}` lists the commits that added one."
        message = f"{experiment} has no sealed round at {revision}."
        raise InputError(message, remedy, code="no-round")
    check_out([file for file in files if file.startswith(stored.name_of(""))])
    return stored


def refuse_rounds(inputs: Iterable[object]) -> None:
    """Refuse to import a round's own rows, which would pass several rounds off as one."""
    for _, what in named_inputs(inputs):
        if isinstance(what, Path) and _is_round_folder(what):
            problem = Problem("is a recorded round already", str(what))
            remedy = "`bench compare` takes rounds. To publish, run both arms in one round."
            raise InputError(problem, remedy, code="already-recorded")


def _is_round_folder(path: Path) -> bool:
    return (path / PLAN).is_file() and (path / ITEMS).is_file()
