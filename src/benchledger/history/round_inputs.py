"""Finds the rounds given to `bench compare` as `EXPERIMENT@REVISION`, an id or a folder."""

import shutil
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from benchledger.core.errors import CheckError, InputError, Problem, suggest
from benchledger.core.notices import Note
from benchledger.core.result import main_result
from benchledger.history.across_rounds import RoundArm
from benchledger.ledger.format import read_record
from benchledger.ledger.records import RESTORE, Seal
from benchledger.ledger.store import AMENDMENTS, Ledger, rounds_matching
from benchledger.ledger.stored import ITEMS, PLAN, ROUNDS, SEAL, StoredRound
from benchledger.ledger.workspace import Workspace
from benchledger.reading.inputs import named_inputs
from benchledger.spec.config import CONFIG_NAME
from benchledger.spec.loading import find_root


@dataclass(frozen=True)
class _Found:
    name: str
    stored: StoredRound
    arm: str | None


class RoundInputs:
    def __init__(self, scratch: Path) -> None:
        """Rounds from other revisions and other places are copied into `scratch`."""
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
        """Return today's ledger, whose amendments say what is withdrawn or equivalent."""
        return self.workspace.ledger if self.workspace else Ledger(self._scratch)

    def sides(self, arguments: Sequence[tuple[str | None, object]]) -> list[RoundArm]:
        """Resolve each pair of an optional name and an input. Return nothing if none is a round."""
        found = [self._find(str(what)) if isinstance(what, Path) else None for _, what in arguments]
        rounds = [each for each in found if each]
        for _, what in (pair for pair, each in zip(arguments, found, strict=True) if not each):
            self._refuse_misspelt(what, among_rounds=bool(rounds))
        if not rounds:
            return []
        if len(rounds) < len(found):
            other = arguments[found.index(None)][1]
            raise InputError(
                f"{other if isinstance(other, Path) else 'A table'} is not a recorded round, so "
                f"nothing says that it was measured as {rounds[0].stored.id} was.",
                "Compare rounds with rounds, or files with files. `bench import` records a file.",
                code="files-mixed-with-rounds",
            )
        for stored in {each.stored.id: each.stored for each in rounds}.values():
            self._vouch_for(stored)
        if len(rounds) == 1 and not rounds[0].arm:
            declared = rounds[0].stored.plan.declaration
            arms = dict.fromkeys([declared.control, *declared.arms])
            return [RoundArm(arm, rounds[0].stored, arm) for arm in arms]
        return self._named([name for name, _ in arguments], rounds)

    def _refuse_misspelt(self, what: object, *, among_rounds: bool) -> None:
        if not isinstance(what, Path) or what.exists() or not (among_rounds or "@" in str(what)):
            return
        name = str(what).partition("@")[0].partition(":")[0]
        if self.workspace is None:
            remedy = "Rounds are looked for in a project, and there is no bench.yaml here or above."
        else:
            remedy = suggest(name, [*self.workspace.config.experiments, *self.ledger.rounds])
        raise InputError(
            f"{what} is neither a file nor a recorded round.", remedy, code="no-such-input"
        )

    def _named(self, names: Sequence[str | None], rounds: Sequence[_Found]) -> list[RoundArm]:
        arms = [each.arm or self._usual_arm(each, rounds) for each in rounds]
        sides: dict[tuple[str, str], RoundArm] = {}
        for name, each, arm in zip(names, rounds, arms, strict=True):
            if arm not in (known := each.stored.plan.declaration.arms):
                raise InputError(
                    f"{each.stored.id} has no arm {arm!r}.",
                    suggest(arm, known),
                    code="no-such-arm",
                    name=arm,
                )
            if (each.stored.id, arm) in sides:
                raise InputError(
                    f"{sides[each.stored.id, arm].name} and {each.name} are the same round, "
                    f"{each.stored.id}, so there is nothing to compare.",
                    f"`bench log {each.stored.experiment}` lists the rounds.",
                    code="same-round-twice",
                )
            own = f"{each.name}:{arm}" if len(set(arms)) > 1 else each.name
            sides[each.stored.id, arm] = RoundArm(name or own, each.stored, arm)
        return list(sides.values())

    def _usual_arm(self, found: _Found, rounds: Sequence[_Found]) -> str:
        """Choose the arm that another input names, or else the one that the last round is about."""
        declared = found.stored.plan.declaration
        main = main_result(rounds[-1].stored.recorded.results)
        wanted = (*(each.arm for each in rounds), main.arm)
        arm = next((a for a in wanted if a and a in declared.arms), declared.candidates[0])
        note = Note(
            f"The arm {arm} of each round is compared. Add `:ARM` to pick another.",
            "arm-assumed",
            {"arm": arm},
        )
        if len(declared.arms) > 1 and note not in self.notes:
            self.notes.append(note)
        return arm

    def _vouch_for(self, stored: StoredRound) -> None:
        if stored.seal_problems:
            raise CheckError(
                stored.seal_problems, RESTORE if stored.is_sealed else "", code="round-not-whole"
            )
        if withdrawal := self.ledger.withdrawal(stored):
            self.alerts.append(
                Note(
                    f"{stored.id} is withdrawn: {withdrawal.reason}",
                    "round-withdrawn",
                    {"round": stored.id},
                )
            )

    def _find(self, text: str) -> _Found | None:
        if stored := self._round(text):
            return _Found(_short_name(text, stored), stored, None)
        name, _, arm = text.rpartition(":")
        if name and not Path(text).exists() and (stored := self._round(name)):
            return _Found(_short_name(name, stored), stored, arm)
        return None

    def _round(self, name: str) -> StoredRound | None:
        if Path(name).exists():
            return self._in_folder(Path(name)) if _is_round_folder(Path(name)) else None
        if self.workspace is None or ":" in name:
            return None
        experiment, at, revision = name.partition("@")
        is_known = (
            self.ledger.rounds_of(experiment) or experiment in self.workspace.config.experiments
        )
        if at and is_known:
            return self._at_revision(self.workspace, experiment, revision or "HEAD")
        if is_known or rounds_matching(name, self.ledger.rounds):
            return self.workspace.round_named(name)
        return None

    def _in_folder(self, folder: Path) -> StoredRound:
        if not (folder / SEAL).is_file():
            raise CheckError(
                Problem("has no seal: the round was interrupted", str(folder)),
                code="round-not-whole",
            )
        root = self._new_root()
        round_id = read_record(Seal, folder / SEAL, str(folder / SEAL)).round
        if not _lies_in(root / ROUNDS, round_id):
            raise CheckError(
                Problem(f"names no round: {round_id!r}", str(folder / SEAL)), code="no-such-round"
            )
        stored = StoredRound(root, round_id)
        shutil.copytree(folder, stored.folder)
        return stored

    def _at_revision(self, workspace: Workspace, experiment: str, revision: str) -> StoredRound:
        """Find the newest round that was sealed and not withdrawn at a git revision."""
        if (repository := workspace.git) is None:
            raise InputError(
                f"{experiment}@{revision} needs a git repository, and here is none.",
                code="no-repository",
            )
        today = workspace.config.experiments.get(self.ledger.name_today(experiment))
        names = {experiment, self.ledger.name_today(experiment), *(today.was if today else ())}
        folders = [AMENDMENTS, *(f"{ROUNDS}/{name}" for name in names)]
        commit, root = repository.commit_of(revision), self._new_root()
        files = repository.tree(commit, folders)
        for move in () if files else repository.moves(CONFIG_NAME):
            files = files or repository.tree(commit, folders, move.old)

        def check_out(paths: Sequence[str]) -> None:
            contents = repository.blobs([files[path].object_id for path in paths])
            for path, content in zip(paths, contents, strict=True):
                if _lies_in(root, path):
                    (root / path).parent.mkdir(parents=True, exist_ok=True)
                    large = repository.lfs_file(path, content)
                    (root / path).write_bytes(large.read_bytes() if large else content)

        check_out([f for f in files if f.startswith(AMENDMENTS) or f.endswith((PLAN, SEAL))])
        then = Ledger(root, lambda: dict.fromkeys(names, experiment))
        if (stored := then.latest(experiment)) is None:
            raise InputError(
                f"{experiment} has no sealed round at {revision}.",
                f"`git log --oneline -- {ROUNDS}/{experiment}` lists the commits that added one.",
                code="no-round",
            )
        check_out([file for file in files if file.startswith(stored.name_of(""))])
        return stored

    def _new_root(self) -> Path:
        root = self._scratch / str(len(list(self._scratch.iterdir())))
        root.mkdir()
        return root


def refuse_rounds(inputs: Iterable[object]) -> None:
    """Refuse to import a round's own rows, which would pass several rounds off as one."""
    for _, what in named_inputs(inputs):
        if isinstance(what, Path) and _is_round_folder(what):
            remedy = "`bench compare` takes rounds. To publish, run both arms in one round."
            raise InputError(
                Problem("is a recorded round already", str(what)), remedy, code="already-recorded"
            )


def _is_round_folder(path: Path) -> bool:
    return (path / PLAN).is_file() and (path / ITEMS).is_file()


def _lies_in(folder: Path, name: str) -> bool:
    return folder.resolve() in (folder / name).resolve().parents


def _short_name(typed: str, stored: StoredRound) -> str:
    """Name an input. For an id or a folder, use the last part of the id."""
    ending = stored.id.rpartition("-")[2]
    return ending if ending in typed or Path(typed).exists() else typed
