"""Counts the looks at each holdout, by its items, against the smallest budget ever frozen."""

import csv
import io
import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

from benchledger.core.errors import CheckError
from benchledger.core.hashing import hash_bytes
from benchledger.core.numbers import counted
from benchledger.core.text import some_of
from benchledger.history.catalogue import catalogue
from benchledger.ledger.records import ItemHashes
from benchledger.ledger.store import started
from benchledger.ledger.stored import ITEMS, StoredRound
from benchledger.ledger.workspace import Workspace
from benchledger.plans.plan import Plan, PlannedDataset, planned_split
from benchledger.spec.experiment import DATASET_TAG, suite_prefix

if TYPE_CHECKING:
    import polars as pl

    from benchledger.datasets.items import Items


@dataclass(frozen=True)
class Looks:
    """One holdout, and every round that touched its items."""

    dataset: str
    split: str | None
    budget: int | None
    rounds: tuple[str, ...]
    """The rounds, oldest first, including interrupted, withdrawn and removed ones."""

    @property
    def count(self) -> int:
        return len(self.rounds)

    @property
    def is_over_budget(self) -> bool:
        return self.budget is not None and self.count > self.budget

    @property
    def name(self) -> str:
        return f"{self.dataset}/{self.split}"

    def __str__(self) -> str:
        allowed = "no budget" if self.budget is None else f"{self.budget} allowed"
        return f"{counted(self.count, 'look')} at {self.name} ({allowed})"


@dataclass
class _Selection:
    """One set of items from one dataset, and the rounds that used it."""

    dataset: PlannedDataset | None
    item_set: str | None
    rounds: list[str] = field(default_factory=list)
    given: ItemHashes | None = None
    source: StoredRound | None = None
    """A round to read the items from, if `given` is None."""
    member: str | None = None
    """If that round is of a suite, the dataset whose items are meant."""

    @cached_property
    def hashes(self) -> ItemHashes | None:
        if self.given is None and self.source is not None:
            return item_hashes_in((self.source.folder / ITEMS).read_bytes(), self.member)
        return self.given

    def touches(self, other: "_Selection") -> bool:
        ours, theirs = self.dataset, other.dataset
        if self.hashes and other.hashes:
            if not set(self.hashes.contents).isdisjoint(other.hashes.contents):
                return True
            shares_ids = not set(self.hashes.ids).isdisjoint(other.hashes.ids)
            return shares_ids and same_dataset(ours, theirs)
        if not (ours and theirs and same_data(ours, theirs)):
            return False
        return ours.selection == theirs.selection or None in (ours.split, theirs.split)


def all_looks(workspace: Workspace) -> list[Looks]:
    """Return the looks at every holdout that a plan froze or that `bench.yaml` declares."""
    return workspace.once("looks", lambda: _recall(workspace))


def looks_at(workspace: Workspace, stored: StoredRound) -> Looks | None:
    """Return the holdout that the round touched. Of several, the one with fewest looks left."""
    holdouts = all_looks(workspace)
    measured = workspace.ledger.measured_rounds(stored) if holdouts else []
    names, entries = [each.id for each in measured], catalogue(workspace) if measured else {}
    for name in names:
        if name in entries and (earlier := entries[name].continues) and earlier not in names:
            names.append(earlier)
    return next(filter(None, (_tightest(holdouts, name) for name in names)), None)


def looks_by_dataset(workspace: Workspace, stored: StoredRound) -> list[Looks]:
    """Return what `looks_at` does, and for a suite also each dataset's own holdout."""
    if (tightest := looks_at(workspace, stored)) is None:
        return []
    rounds = [each.id for each in workspace.ledger.measured_rounds(stored)]
    found = [tightest]
    for member in stored.plan.dataset.members if stored.plan.dataset else ():
        own = [looks for looks in all_looks(workspace) if looks.dataset == member.name]
        found += filter(None, (_tightest(own, name) for name in rounds))
    return list(dict.fromkeys(found))


def reasons_past(workspace: Workspace, looks: Looks) -> list[str]:
    """Return the reasons that were given for the looks beyond the budget."""
    rounds = workspace.ledger.rounds
    past_budget = (rounds[name] for name in looks.rounds[looks.budget :] if name in rounds)
    given = (stored.plan.look_reason for stored in past_budget if not stored.seal_problems)
    return list(dict.fromkeys(filter(None, given)))


def refuse_uncounted_look(
    workspace: Workspace, plan: Plan, items: "Items | None", what: str
) -> None:
    """Refuse a check or a try on a holdout, since neither leaves a record of its look."""
    touched = (items and some_of(items.holdouts)) or holdout_touched(
        workspace, plan.dataset, items.table if items else None
    )
    if touched:
        raise CheckError(
            f"{plan.experiment} touches the holdout {touched}, and a {what} would be a "
            "look that no ledger counts. Nothing was run.",
            f"{what.capitalize()} an experiment on another split. `bench run` records a look.",
            code="touches-holdout",
        )


def spend_look(
    workspace: Workspace,
    dataset: PlannedDataset | None,
    items: "pl.DataFrame | None",
    reason: str | None,
) -> None:
    """Refuse a round that would exceed a holdout's budget, unless a reason is given."""
    if reason and reason.strip():
        return
    looks = _next_look(workspace, dataset, items)
    if looks and looks.is_over_budget:
        earlier = [name for name in looks.rounds if name != "next"]
        raise CheckError(
            f"This would be look {looks.count} at the holdout {looks.name}, which allows "
            f"{looks.budget}. Its items were seen by {some_of(earlier)}.",
            "Work on another split, or give `--reason TEXT`: the reason is recorded, and the "
            "gate reports the overrun. Raising `looks` now does not change the budget.",
            code="holdout-budget-spent",
        )


def holdout_touched(
    workspace: Workspace, dataset: PlannedDataset | None, items: "pl.DataFrame | None"
) -> str | None:
    """Return the name of a holdout that running these items would look at, if any."""
    looks = _next_look(workspace, dataset, items)
    return looks.name if looks else None


def _next_look(
    workspace: Workspace, dataset: PlannedDataset | None, items: "pl.DataFrame | None"
) -> Looks | None:
    table = b"" if items is None else items.write_csv().encode()
    coming = [
        _Selection(each, None, ["next"], given=item_hashes_in(table, member))
        for each, member in _members(dataset)
    ]
    return _tightest(_count([*_selections(workspace), *coming], workspace), "next")


def _members(dataset: PlannedDataset | None) -> list[tuple[PlannedDataset | None, str | None]]:
    """Split a suite into its named datasets, since looks are counted for each separately."""
    if dataset and dataset.members:
        return [(each, each.name) for each in dataset.members]
    return [(dataset, None)]


def _tightest(holdouts: list[Looks], round_id: str) -> Looks | None:
    def room(looks: Looks) -> tuple[float, int]:
        return float("inf") if looks.budget is None else looks.budget - looks.count, -looks.count

    return min((looks for looks in holdouts if round_id in looks.rounds), key=room, default=None)


def _recall(workspace: Workspace) -> list[Looks]:
    selections = _selections(workspace)
    if not any(each.dataset and each.dataset.holdout for each in selections):
        return []
    key = [
        [
            each.dataset and each.dataset.model_dump_json(),
            each.rounds,
            each.given and each.given.model_dump_json(),
            each.source and each.source.file_hash(ITEMS),
        ]
        for each in selections
    ]

    def compute() -> bytes:
        return json.dumps([vars(looks) for looks in _count(selections, workspace)]).encode()

    recalled = json.loads(workspace.cache.recall("looks", key, compute))
    return [Looks(**{**fields, "rounds": tuple(fields["rounds"])}) for fields in recalled]


def _count(selections: list[_Selection], workspace: Workspace) -> list[Looks]:
    position = {name: index for index, name in enumerate(workspace.ledger.rounds)}

    def start(name: str) -> tuple[str, int]:
        return started(name), position.get(name, -1)

    found = []
    for holdout in selections:
        if (dataset := holdout.dataset) and dataset.holdout:
            seen = (name for each in selections if holdout.touches(each) for name in each.rounds)
            rounds = tuple(sorted(dict.fromkeys(seen), key=start))
            found.append(Looks(dataset.name, dataset.split, dataset.looks, rounds))
    return _without_repeats(found)


def _without_repeats(found: list[Looks]) -> list[Looks]:
    """Drop a holdout if another of that name has all its looks and no larger a budget."""

    def covers(one: Looks, other: Looks) -> bool:
        as_tight = other.budget is None or (one.budget is not None and one.budget <= other.budget)
        return one.name == other.name and as_tight and set(one.rounds) >= set(other.rounds)

    unique = list(dict.fromkeys(found))
    return [a for a in unique if not any(b is not a and covers(b, a) for b in unique)]


def _selections(workspace: Workspace) -> list[_Selection]:
    ledger = workspace.ledger
    found: dict[tuple[PlannedDataset | None, str | None], _Selection] = {}

    def selection(dataset: PlannedDataset | None, item_set: str | None) -> _Selection:
        return found.setdefault((dataset, item_set), _Selection(dataset, item_set))

    entries = catalogue(workspace)
    for entry in entries.values():
        stored = ledger.rounds[entry.round]
        if stored.derived_from or entry.continues:
            continue  # It shares its source's look.
        for dataset, member in _members(entry.dataset):
            each = selection(dataset, entry.item_set or stored.file_hash(ITEMS))
            each.rounds.append(entry.round)
            if each.source is None and stored.has_items:
                each.source, each.member = stored, member
    known = set(entries)
    for removal in ledger.amendments_of("removal"):
        for look in removal.looks:
            if look.round not in known:
                known.add(look.round)
                for dataset, member in _members(look.dataset):
                    each = selection(dataset, look.item_set)
                    each.rounds.append(look.round)
                    # A suite's hashes are of all its datasets, so its pins must do.
                    if member is None:
                        each.given = removal.item_sets.get(look.item_set or "", each.given)
    return [*found.values(), *_declared(workspace, list(found.values()))]


def _declared(workspace: Workspace, used: list[_Selection]) -> Iterator[_Selection]:
    """Yield the holdouts that `bench.yaml` declares. Their items are unknown until a round uses
    them.
    """
    config = workspace.config
    for name, dataset in config.datasets.items():
        for split in (split for split, declared in dataset.splits.items() if declared.holdout):
            today = planned_split(config, name, split)
            same = (
                replace(each, dataset=today, rounds=[])
                for each in reversed(used)
                if each.dataset
                and each.dataset.selection == today.selection
                and same_data(each.dataset, today)
            )
            yield next(same, _Selection(today, None))


def item_hashes(items: Iterable[tuple[str, str | None]]) -> ItemHashes:
    """Hash pairs of an item's id and its content hash."""
    pairs = list(items)
    return ItemHashes(
        ids=tuple(sorted({_short_hash(item) for item, _ in pairs})),
        contents=tuple(sorted({_short_hash(content) for _, content in pairs if content})),
    )


def item_hashes_in(items_csv: bytes, member: str | None = None) -> ItemHashes | None:
    """Hash the items in an `items.csv`, or one dataset's of a suite. Gives None if invalid."""
    try:
        header, *rows = csv.reader(io.StringIO(items_csv.decode(), newline=""))
        if header[:2] != ["item", "item_hash"]:
            return None
        if member is None:
            return item_hashes((row[0], row[1]) for row in rows)
        column, prefix = header.index(DATASET_TAG), suite_prefix(member)
        return item_hashes((r[0].removeprefix(prefix), r[1]) for r in rows if r[column] == member)
    except (ValueError, IndexError, csv.Error):
        return None


def same_dataset(first: PlannedDataset | None, second: PlannedDataset | None) -> bool:
    """Return whether an id in one dataset names the same item in the other."""
    if first is None or second is None:
        return False
    same_bytes = first.sha256 is not None and first.sha256 == second.sha256
    return same_bytes or first.name == second.name or first.path == second.path


def same_data(first: PlannedDataset, second: PlannedDataset) -> bool:
    """Return whether both datasets hold the same rows, as far as their pins can tell."""
    if first.sha256 and second.sha256:
        return first.sha256 == second.sha256
    return same_dataset(first, second)


def _short_hash(text: str) -> str:
    return hash_bytes(text.encode())[:16]
