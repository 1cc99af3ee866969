"""The public datasets, including those that `bench.yaml` no longer declares."""

from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

from benchledger.core.errors import BenchError
from benchledger.core.numbers import counted
from benchledger.core.scrub import scrub_reason
from benchledger.core.text import some_of
from benchledger.history.catalogue import Entry, catalogue
from benchledger.history.looks import Looks
from benchledger.history.privacy import ids_by_dataset
from benchledger.plans.errata import errata_of
from benchledger.plans.plan import PlannedDataset, each_dataset
from benchledger.site.views.site import Site
from benchledger.spec.config import Dataset

_MOST_LOOKS_LISTED = 10


@dataclass(frozen=True)
class SplitLine:
    name: str
    role: str
    looks: str
    is_over_budget: bool
    rounds: list[str]
    """The latest looks that have a page."""


@dataclass(frozen=True)
class ErratumLine:
    item: str
    reason: str
    effect: str

    @classmethod
    def of(cls, item: str, reason: str, fields: Iterable[str]) -> Self:
        """Name the corrected fields. Their values are answers, so they are never shown."""
        names = ", ".join(dict.fromkeys(fields))
        return cls(item, scrub_reason(reason), f"{names} corrected" if names else "left out")


@dataclass(frozen=True)
class DatasetView:
    name: str
    facts: dict[str, str]
    splits: list[SplitLine]
    experiments: list[str]
    errata: list[ErratumLine]


def dataset_views(site: Site) -> list[DatasetView]:
    config, public = site.workspace.config, site.disclosure
    used: dict[str, dict[PlannedDataset, set[str]]] = {name: {} for name in public.datasets}
    try:
        entries = [
            e for e in catalogue(site.workspace).values() if public.shows_experiment_of(e.round)
        ]
    except BenchError:
        entries = []
    for entry in entries:
        for dataset in each_dataset(entry.dataset):
            users = used.setdefault(dataset.name, {}).setdefault(dataset, set())
            users.add(site.workspace.ledger.name_today(entry.round.partition("/")[0]))
    views = []
    for name, plans in used.items():
        declared = config.datasets.get(name)
        users = {key for key, each in config.experiments.items() if name in each.datasets}
        size = _size(site, name, (declared or list(plans)[-1]).sha256, entries)
        facts = _facts(declared, list(plans), size)
        splits = _splits(site, name, declared, list(plans))
        if any(each and each.private for each in (declared, *plans)):
            facts["Private"] = _privacy(site, name, entries, size)
        errata = _errata(site, name) if declared else []
        has_holdout = any(split.role != "open" for split in splits)
        if declared and has_holdout and declared.private is None:
            facts["Private"] = "The items of its holdout have made-up ids on this site."
        if errata and "Private" in facts:
            facts["Errata"], errata = f"For {counted(len(errata), 'item')}.", []
        experiments = sorted(users.union(*plans.values()) & public.experiments.keys())
        views.append(DatasetView(name, facts, splits, experiments, errata))
    return views


def _size(site: Site, name: str, pin: str | None, entries: list[Entry]) -> int | None:
    """Count a dataset's items. For a suite's member, count them in a round that used all of it."""
    workspace = site.workspace
    for entry in reversed(entries):
        planned = entry.dataset
        is_ours = any((each.name, each.sha256) == (name, pin) for each in each_dataset(planned))
        if not (planned and planned.total_items and is_ours):
            continue
        if not planned.members:
            return planned.total_items
        with suppress(BenchError):
            ids = ids_by_dataset(workspace, workspace.ledger.rounds[entry.round], planned)
            counts = Counter(dataset for dataset, _ in ids if dataset)
            if counts.total() == planned.total_items:
                return counts[name]
    return None


def _facts(
    declared: Dataset | None, plans: list[PlannedDataset], size: int | None
) -> dict[str, str]:
    today = declared or plans[-1]
    earlier = dict.fromkeys(p.sha256 for p in plans if p.sha256 and p.sha256 != today.sha256)
    found = {
        "Source": today.source or "not stated",
        "Licence": today.licence or "not stated",
        "Items": f"{size:,}" if size else "",
        "Pin (SHA-256)": today.sha256 or "not pinned",
        "Earlier pins": ", ".join(earlier),
        "Retired": "" if declared else "No longer declared; only earlier rounds used it.",
    }
    return {name: value for name, value in found.items() if value}


def _errata(site: Site, name: str) -> list[ErratumLine]:
    try:
        corrections = errata_of(site.workspace, name)
    except BenchError as error:
        site.warnings.append(f"Left out: {error.problems[0]}")
        return []
    return [ErratumLine.of(each.item, each.reason, each.changed) for each in corrections]


def _privacy(site: Site, name: str, entries: list[Entry], size: int | None) -> str:
    """Say whether a private dataset's items are kept off the site, and warn if some may not be."""
    items, rounds = site.disclosure.private_items, site.workspace.ledger.rounds
    is_measured = size is not None and items.known_of(name) >= size
    unknown = [
        entry.round
        for entry in entries
        if not (is_measured or items.names_a_dataset(rounds[entry.round].experiment, entry.dataset))
        if rounds[entry.round].plan.declaration.unit != "trial"
        if items.exposure(rounds[entry.round]) != "nothing"
    ]
    if not unknown:
        return "Its item ids, and all free text from its trials and runs, are kept off this site."
    site.warnings.append(
        f"{some_of(unknown)} may publish items of a private dataset. "
        "If so, give the experiment that `dataset` in bench.yaml."
    )
    return (
        f"Declared so, but rounds that name no dataset may publish its items: {some_of(unknown)}."
    )


def _splits(
    site: Site, dataset: str, declared: Dataset | None, plans: list[PlannedDataset]
) -> list[SplitLine]:
    names = [*(declared.splits if declared else ()), *(plan.split for plan in plans if plan.split)]
    lines = []
    for name in dict.fromkeys(names):
        tallies = [
            each for each in site.looks or () if (each.dataset, each.split) == (dataset, name)
        ]
        lines += [_holdout(site, name, looks) for looks in tallies]
        if site.looks is None:
            lines.append(SplitLine(name, "unknown", "could not be counted", False, []))
        elif not tallies:
            lines.append(SplitLine(name, "open", "not counted", False, []))
    return lines


def _holdout(site: Site, name: str, looks: Looks) -> SplitLine:
    budget = ", with no budget" if looks.budget is None else f" of {looks.budget}"
    kept = [each for each in looks.rounds if each in site.disclosure.rounds]
    used = f"{looks.count}{budget}"
    return SplitLine(name, "holdout", used, looks.is_over_budget, kept[-_MOST_LOOKS_LISTED:])
