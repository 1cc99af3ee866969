"""Describes the public datasets, including those that `bench.yaml` no longer declares."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress

from benchledger.core.errors import BenchError
from benchledger.core.scrub import scrub_reason
from benchledger.core.text import counted, some_of
from benchledger.history.privacy import ids_by_dataset
from benchledger.plans.errata import errata_of
from benchledger.plans.plan import each_dataset
from benchledger.site.views.site import Site

_MOST_LOOKS_LISTED = 10


def erratum_row(item: str, reason: str, fields: Iterable[str]) -> tuple[str, str, str]:
    """Describe an erratum. Name its corrected fields, but hide their values: answer keys."""
    names = ", ".join(dict.fromkeys(fields))
    return item, f"{names} corrected" if names else "left out", scrub_reason(reason)


class DatasetView:
    def __init__(self, site: Site, name: str) -> None:
        self._site, self.name, config, public = site, name, site.workspace.config, site.public
        uses = [(e, d) for e in public.entries for d in each_dataset(e.dataset) if d.name == name]
        plans, declared = [dataset for _, dataset in uses], config.datasets.get(name)
        users = {key for key, each in config.experiments.items() if name in each.datasets}
        users |= {public.experiment_of(entry.round) for entry, _ in uses}
        self.experiments = sorted(users & public.experiments.keys())
        names = [*(declared.splits if declared else ()), *(p.split for p in plans if p.split)]
        self.splits = [row for split in dict.fromkeys(names) for row in self._looks_at(split)]
        self.errata = []
        try:
            errata = errata_of(site.workspace, name) if declared else []
            self.errata = [erratum_row(each.item, each.reason, each.changed) for each in errata]
        except BenchError as error:
            site.warnings.append(f"Left out: {error.problems[0]}")
        today, private = declared or plans[-1], ""
        size = self._size(today.sha256)
        if any(each and each.private for each in (declared, *plans)):
            private = self._privacy(size)
        if declared and declared.private is None and any(s[1] != "open" for s in self.splits):
            private = "The items of its holdout have made-up ids on this site."
        earlier = dict.fromkeys(p.sha256 for p in plans if p.sha256 and p.sha256 != today.sha256)
        self.facts = {
            "Source": today.source or "not stated",
            "Licence": today.licence or "not stated",
            "Items": size and f"{size:,}",
            "Pin (SHA-256)": today.sha256 or "not pinned",
            "Earlier pins": ", ".join(earlier),
            "Retired": "" if declared else "It is no longer declared. Only earlier rounds used it.",
            "Private": private,
        }
        if private and self.errata:
            self.facts["Errata"], self.errata = f"For {counted(len(self.errata), 'item')}.", []

    def _size(self, pin: str | None) -> int | None:
        """Count the items. For a member of a suite, count them in a round that used all of it."""
        workspace = self._site.workspace
        for entry in reversed(self._site.public.entries):
            planned = entry.dataset
            pins = [(each.name, each.sha256) for each in each_dataset(planned)]
            if planned and planned.total_items and (self.name, pin) in pins:
                if not planned.members:
                    return planned.total_items
                with suppress(BenchError):
                    ids = ids_by_dataset(workspace, workspace.ledger.rounds[entry.round], planned)
                    counts = Counter(dataset for dataset, _ in ids if dataset)
                    if counts.total() == planned.total_items:
                        return counts[self.name]
        return None

    def _privacy(self, size: int | None) -> str:
        """Say whether the items are kept off the site, and warn if they may not be."""
        public, unsure = self._site.public, []
        items = public.private_items
        for entry in () if size and items.known_of(self.name) >= size else public.entries:
            stored = public.workspace.ledger.rounds[entry.round]
            is_known = items.names_a_dataset(stored.experiment, entry.dataset)
            is_workload = stored.plan.declaration.unit == "trial"
            if not (is_known or is_workload) and items.exposure(stored) != "nothing":
                unsure.append(entry.round)
        if not unsure:
            return "Its item ids and the free text of its trials and runs are kept off this site."
        remedy = "If so, give the experiment that `dataset` in bench.yaml."
        named = some_of(unsure)
        self._site.warnings.append(f"{named} may publish items of a private dataset. {remedy}")
        return f"It is private, but rounds that name no dataset may publish its items: {named}."

    def _looks_at(self, split: str) -> Iterator[tuple[str, str, str, bool, list[str]]]:
        """Yield a split's name, role and use count, whether it is over budget, and round ids."""
        site = self._site
        tallies = [t for t in site.looks or () if (t.dataset, t.split) == (self.name, split)]
        for looks in tallies:
            budget = ", with no budget" if looks.budget is None else f" of {looks.budget}"
            rounds = [name for name in looks.rounds if name in site.public.rounds]
            used = f"{looks.count}{budget}"
            yield split, "holdout", used, looks.is_over_budget, rounds[-_MOST_LOOKS_LISTED:]
        if not tallies:
            yield split, "unknown" if site.looks is None else "open", "not counted", False, []
