"""Lists the rounds and amendments on disk. There is no index file, so branches merge cleanly."""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from benchledger.core.clock import stamp
from benchledger.core.errors import CheckError, InputError, Problem, no_such
from benchledger.core.files import write_atomically
from benchledger.core.hashing import hash_bytes, hash_file
from benchledger.core.text import grouped
from benchledger.ledger import format as formats
from benchledger.ledger.records import AddedTag, Amendment, Labelling
from benchledger.ledger.stored import ROUNDS, StoredRound
from benchledger.plans.hindsight import hindsight
from benchledger.plans.identity import Change, changes
from benchledger.plans.plan import Plan
from benchledger.plans.schedule import PlannedRun

AMENDMENTS = "ledger/amendments"


class Ledger:
    """The ledger as one command sees it. Each record is read only once."""

    def __init__(self, root: Path, renames: Callable[[], Mapping[str, str]] = dict) -> None:
        """`renames` gives today's name of each experiment that had another."""
        self.root = root
        self._renames = renames

    def name_today(self, experiment: str) -> str:
        return self._renames().get(experiment, experiment)

    @cached_property
    def rounds(self) -> dict[str, StoredRound]:
        """All rounds by id, oldest first, including interrupted ones."""
        # Git can leave empty folders behind.
        folders = (f for f in (self.root / ROUNDS).glob("[!.]*/[!.]*/") if any(f.iterdir()))
        found = (StoredRound(self.root, f"{f.parent.name}/{f.name}") for f in folders)
        return {stored.id: stored for stored in sorted(found, key=_start)}

    @cached_property
    def unsound_rounds(self) -> list[StoredRound]:
        """The rounds that differ from their seals, or have no seal."""
        return [stored for stored in self.rounds.values() if stored.seal_problems]

    def rounds_of(self, experiment: str) -> list[StoredRound]:
        """List an experiment's rounds, including those under its former names."""
        return list(self._by_experiment.get(self.name_today(experiment), ()))

    @cached_property
    def _by_experiment(self) -> dict[str, list[StoredRound]]:
        return grouped(self.rounds.values(), lambda stored: self.name_today(stored.experiment))

    def latest(self, experiment: str) -> StoredRound | None:
        """Find the sealed, unwithdrawn round whose answers were measured most recently."""
        return self.newest(experiment, lambda stored: not self.withdrawal(stored))

    def newest(self, experiment: str, counts: Callable[[StoredRound], bool]) -> StoredRound | None:
        """Find the sealed round with the latest answers, among those for which `counts` is true."""
        candidates = []
        for stored in reversed(self.rounds_of(experiment)):
            if stored.is_sealed and counts(stored):
                candidates.append(stored)
                if not stored.derived_from:
                    break
        if len(candidates) < 2:  # Then no plan need be readable.
            return next(iter(candidates), None)
        return max(candidates, key=lambda stored: stored.plan.measured or stored.plan.created)

    def ancestry(self, stored: StoredRound) -> list[str]:
        """List the round's id, then the ids of all its sources, including removed ones.

        Each source is followed to its end before the next, which is the order of a pool's runs.
        """
        found, waiting = [stored.id], list(stored.derived_from)
        while waiting:
            if (name := waiting.pop(0)) not in found:
                found.append(name)
                waiting[:0] = self.rounds[name].derived_from if name in self.rounds else ()
        return found

    def lineage(self, stored: StoredRound) -> list[str]:
        """List the round's ancestry, and that of each round whose answers it keeps as a top-up."""
        found = self.ancestry(stored)
        for name in stored.grew_from:
            found += self.ancestry(self.rounds[name]) if name in self.rounds else [name]
        return found

    def top_ups_of(self, stored: StoredRound, arms: Collection[str]) -> list[StoredRound]:
        """List the sealed top-ups that keep a round's answers for `arms`, in the order measured."""
        own = {each.id for each in self.measured_rounds(stored)}
        found = (
            other
            for other in self.rounds_of(stored.experiment)
            if other.grew_from and other.is_sealed
            if own.isdisjoint(self.ancestry(other)) and not own.isdisjoint(self.lineage(other))
            if self.kept_arms(stored, other).keys() >= set(arms)
        )
        return sorted(found, key=lambda other: other.plan.measured or other.plan.created)

    def kept_arms(self, earlier: StoredRound, top_up: StoredRound) -> dict[str, str]:
        """Map the arms whose answers a top-up keeps from an earlier round to its names for them."""
        kept = {run.arm for run in top_up.plan.schedule if run.source <= earlier.plan.sitting}
        names = self.matching_arms(earlier, top_up).items()
        return {then: now for now, then in names if now in kept}

    def measured_rounds(self, stored: StoredRound) -> list[StoredRound]:
        """List the rounds that produced this round's answers: itself, unless it is derived."""
        known = (self.rounds[name] for name in self.ancestry(stored) if name in self.rounds)
        return [each for each in known if not each.derived_from]

    def derivations(self, stored: StoredRound) -> list[StoredRound]:
        """List the other rounds that share any of this round's answers, oldest first."""
        measured = self.measured_rounds(stored)
        derived = (each for source in measured for each in self._derived.get(source.id, ()))
        found = {each.id: each for each in (*measured, *derived) if each.id != stored.id}
        return sorted(found.values(), key=lambda each: each.plan.created)

    def forms_of(self, stored: StoredRound) -> list[StoredRound]:
        """List the intact, unwithdrawn rounds with exactly this round's answers, oldest first."""
        answers = set(self.measured_rounds(stored))
        related = (stored, *self.derivations(stored))
        same = (each for each in related if set(self.measured_rounds(each)) == answers)
        found = (each for each in same if not (each.seal_problems or self.withdrawal(each)))
        return sorted(found, key=lambda each: each.plan.created)

    @cached_property
    def _derived(self) -> dict[str, list[StoredRound]]:
        by_source: dict[str, list[StoredRound]] = {}
        for stored in self.rounds.values():
            for name in self.ancestry(stored)[1:] if stored.derived_from else ():
                by_source.setdefault(name, []).append(stored)
        return by_source

    def arms_as_in(self, stored: StoredRound, other: StoredRound) -> dict[str, str]:
        """Map each arm of `stored` to its name in `other`, a round with the same answers."""
        ours, theirs = (
            dict(zip(self.measured_runs(each), each.plan.schedule, strict=False))
            for each in (stored, other)
        )
        same = {name: name for name in stored.plan.declaration.arms}
        return same | {run.arm: theirs[key].arm for key, run in ours.items() if key in theirs}

    def measured_runs(self, stored: StoredRound) -> list[tuple[StoredRound, PlannedRun]]:
        """List where each run was measured, as a round and a run. Empty if a source was removed."""
        runs = [(each, run) for each in self.measured_rounds(stored) for run in each.plan.schedule]
        return runs if len(runs) == len(stored.plan.schedule) else []

    def matching_arms(self, stored: StoredRound, other: StoredRound) -> dict[str, str]:
        """Map the arms of `other` to the arms of `stored` that have, or once had, the same name."""
        ours, theirs = self._arm_aliases(stored), self._arm_aliases(other)
        return {
            name: name if name in ours else alike[0]
            for name, aliases in theirs.items()
            if (alike := [arm for arm in ours if aliases & ours[arm]])
        }

    def _arm_aliases(self, stored: StoredRound) -> dict[str, set[str]]:
        aliases = {name: {name, *arm.was} for name, arm in stored.plan.declaration.arms.items()}
        for form in self.derivations(stored):
            for name, alias in self.arms_as_in(stored, form).items():
                aliases[name].add(alias)
        return aliases

    def measured_plans(self, sources: Sequence[StoredRound], plan: Plan) -> list[Plan]:
        """Return the plans under which the answers were given, with the arms named as in `plan`."""
        plans = []
        for index, source in enumerate(sources):
            runs = [run for run in plan.schedule if len(sources) == 1 or run.source == index]
            for number, measured in enumerate(found := self.measured_rounds(source)):
                own = [run for run in runs if len(found) == 1 or run.source == number]
                pairs = zip(measured.plan.schedule, own, strict=False)
                names = {then.arm: now.arm for then, now in pairs}
                plans.append(measured.plan.with_arms_renamed(names))
        return plans

    def plan_with_hindsight(self, stored: StoredRound) -> Plan:
        """Return the round's plan, with every change that was made after its answers were seen."""
        plan = stored.plan  # A derived plan of format 2 lists only some of them.
        if plan.lists_all_post_hoc or not self.rounds.keys() >= {*self.ancestry(stored)}:
            return plan
        measured = self.measured_plans([self.rounds[name] for name in stored.derived_from], plan)
        return plan.replace(**hindsight(plan, measured)) if measured else plan

    def find_round(self, name: str) -> StoredRound:
        """Find a round by its id, its folder, or its id's ending after the `/` or the last `-`."""
        return self.rounds[match_round(name, self.rounds)]

    @cached_property
    def amendments(self) -> dict[str, Amendment]:
        """All amendments by their path from the project's root, oldest first."""
        files = (self.root / AMENDMENTS).glob("[!.]*.json")
        names = (f"{AMENDMENTS}/{path.name}" for path in files)
        read = {name: formats.read_record(Amendment, self.root / name, name) for name in names}
        return dict(sorted(read.items(), key=lambda pair: (pair[1].created, pair[0])))

    def amendment_problems(self) -> list[Problem]:
        """List the amendments whose content does not match the hash in their file name."""
        return [
            Problem("differs from the hash in its name", name)
            for name in self.amendments
            if not name.endswith(f"-{hash_file(self.root / name)[:16]}.json")
        ]

    def amend(self, amendment: Amendment) -> str:
        data = formats.encode(amendment)
        file = f"{stamp(amendment.created)}-{amendment.kind}-{hash_bytes(data)[:16]}.json"
        write_atomically(self.root / AMENDMENTS / file, data)
        self.__dict__.pop("amendments", None)
        return f"{AMENDMENTS}/{file}"

    def amendments_of(self, kind: str) -> list[Amendment]:
        return [amendment for amendment in self.amendments.values() if amendment.kind == kind]

    def withdrawal(self, stored: StoredRound) -> Amendment | None:
        """Find the withdrawal of the round, of one of its sources, or of its instrument."""
        if found := self.withdrawal_of_answers(stored):
            return found
        with suppress(CheckError):  # The gate reports a plan that cannot be read.
            if any(each.instrument for each in self.amendments_of("withdrawal")):
                return self.withdrawal_of_instrument(stored.plan.instrument.digest)
        return None

    def withdrawal_of_instrument(self, digest: str | None) -> Amendment | None:
        withdrawals = (each for each in self.amendments_of("withdrawal") if each.instrument)
        return next((a for a in withdrawals if self.same_instrument(a.instrument, digest)), None)

    def withdrawal_of_answers(self, stored: StoredRound) -> Amendment | None:
        """Find the withdrawal of the round or a source. A removal counts as one."""
        amendments = self.amendments_of("withdrawal") + self.amendments_of("removal")
        names = set(self.lineage(stored)) if amendments else set()
        return next((each for each in amendments if names.intersection(each.rounds)), None)

    def removal(self, round_id: str) -> Amendment | None:
        return next((a for a in self.amendments_of("removal") if round_id in a.rounds), None)

    def added_tags(self, round_id: str) -> tuple[AddedTag, ...]:
        """List the tags that amendments added to the round or to its sources."""
        tagging = self.amendments_of("tags")
        names = self.ancestry(self.rounds[round_id]) if tagging and round_id in self.rounds else []
        return tuple(tag for a in tagging if {round_id, *names} & {*a.rounds} for tag in a.tags)

    def answered_in(self, stored: StoredRound) -> str | None:
        """Return the id of the one round that produced all the answers, or None for a pool."""
        ancestry = self.ancestry(stored)
        known = (self.rounds[name] for name in ancestry if name in self.rounds)
        return None if any(each.derived_from[1:] for each in known) else ancestry[-1]

    def labellings(self, stored: StoredRound) -> list[Labelling]:
        """List the audits of the round's answers, under any grading of them."""
        every = [audit.labelling for audit in self.amendments_of("audit") if audit.labelling]
        answered = self.answered_in(stored) if every else None
        return [labelling for labelling in every if labelling.answers_of == answered]

    def same_instrument(self, first: str | None, second: str | None) -> bool:
        """Whether two instruments are equal, or are joined by a chain of equivalence amendments."""
        links = [{a.instrument, a.equivalent_to} for a in self.amendments_of("equivalence")]
        reached = {first}
        while joined := [link for link in links if link & reached and not link <= reached]:
            reached = reached.union(*joined)
        return second in reached

    def changes(self, old: StoredRound, new: StoredRound) -> list[Change]:
        """List how two rounds differ, in their plans and in what their runs recorded."""
        then = formats.assuming_same_secrets(_as_measured(old), new.plan)
        return self.plan_changes(then, formats.assuming_same_secrets(_as_measured(new), then))

    def plan_changes(self, old: Plan, new: Plan) -> list[Change]:
        """Like `changes`, without an edit to the instrument that is declared equivalent."""
        old, new = formats.on_common_files(old, new)
        is_same = self.same_instrument(old.instrument.digest, new.instrument.digest)
        return [c for c in changes(old, new) if not (is_same and c.key == "instrument")]


def rounds_matching(name: str, known: Collection[str]) -> list[str]:
    name = name.replace("\\", "/").strip("/").removeprefix("./").removeprefix(f"{ROUNDS}/")
    if name in known:
        return [name]
    return [key for key in known if key.endswith((f"/{name}", f"-{name}"))]


def match_round(name: str, known: Collection[str]) -> str:
    """Find the one id among `known` that a user means by `name`."""
    matches = rounds_matching(name, known)
    if len(matches) == 1:
        return matches[0]
    if of_experiment := [key for key in known if key.startswith(f"{name}/")]:
        remedy = f"That is an experiment; its latest round is {of_experiment[-1]}."
        raise InputError(f"The ledger has no round {name!r}.", remedy, code="no-such-round")
    raise no_such("round", name, matches or known, "The ledger")


def started(round_id: str) -> str:
    """Return the timestamp in a round's id."""
    return round_id.rpartition("/")[2].partition("-")[0]


def _start(stored: StoredRound) -> tuple[str, bytes, bool, str]:
    """Order rounds by time. One that takes over an unsealed round's answers comes after it."""
    return started(stored.id), stored.glance.created, stored.is_sealed, stored.id


def _as_measured(stored: StoredRound) -> Plan:
    """Return the round's plan, with the items and the judges that its results recorded."""
    plan = stored.plan
    if not stored.is_sealed:
        return plan
    judges = sorted({result.judge for result in stored.recorded.results if result.judge})
    declaration = plan.declaration.replace(judge=", ".join(judges) or plan.declaration.judge)
    return plan.replace(item_set=stored.recorded.item_set, declaration=declaration)
