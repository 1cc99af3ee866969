"""Keeps a private dataset's ids, and all free text from its trials and runs, off the site.

Text can quote an item in any form, so it is left out and never searched: a trial's reason, a
run's output and state, and the messages of every rule that may quote those. Only a slice's label is
kept, where it is a short name that several items share.
"""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property

from benchledger.core.result import UNKNOWN_MODEL, Audit, Caveat, Result
from benchledger.core.rule_ids import RuleId
from benchledger.gate.rulebook import RULES
from benchledger.history.privacy import HIDDEN, PrivateItems, item_ids
from benchledger.ledger.stored import StoredRound
from benchledger.ledger.workspace import Workspace

_ITEM = "item"
_LONGEST_LABEL = 40
_LEFT_OUT = "Its details could quote private items, and are left out."
_OF_NUMBERS_ALONE = (
    *(RuleId.NOISE_FLOOR, RuleId.VERDICT, RuleId.CONTRACT, RuleId.TAIL_SAMPLES, RuleId.DRIFT),
    *(RuleId.ORDER_CONTROL, RuleId.JUDGE, RuleId.PREREGISTERED, RuleId.SIBLINGS),
)


def quotes_no_item(rule: str, message: str) -> bool:
    """These rules speak only of numbers and declared names, unless of a slice: `tag=value`."""
    return rule in _OF_NUMBERS_ALONE and "=" not in message


class RoundPrivacy:
    """Hides a round's private items, and changes nothing where it has none."""

    def __init__(
        self,
        workspace: Workspace,
        items: PrivateItems,
        stored: StoredRound,
        results: Sequence[Result],
    ) -> None:
        self._workspace = workspace
        self._items = items
        self._stored = stored
        self._results = results
        self.is_private = items.are_in(stored)

    @cached_property
    def codes(self) -> dict[str, dict[str, str]]:
        """By column, a stand-in for each value that may not be shown, so that rows still pair."""
        if not self.is_private:
            return {}
        later = [
            tag.model_dump_json() for tag in self._workspace.ledger.added_tags(self._stored.id)
        ]
        key = [self._stored.content_hash, later]
        shared = json.loads(self._workspace.cache.recall("tag-values", key, self._read_tags))
        broken_down = {tag for result in self._results for tags in _slices(result) for tag in tags}
        hidden = {
            tag: [
                value
                for value, is_shared in values.items()
                if not (tag in broken_down and is_shared and self._is_a_name(value))
            ]
            for tag, values in shared.items()
        }
        hidden[_ITEM] = item_ids(self._workspace, self._stored)
        return {
            column: {value: f"private-{n}" for n, value in enumerate(values, 1)}
            for column, values in hidden.items()
        }

    def value(self, column: str, value: str) -> str:
        return self.codes.get(column, {}).get(value, value)

    def tags(self, tags: Mapping[str, str]) -> dict[str, str]:
        return {tag: self.value(tag, value) for tag, value in tags.items()}

    def text(self, text: str, instead: str = "") -> str:
        """For whatever a trial or a run wrote."""
        return instead if self.is_private and text else text

    def result(self, result: Result) -> Result:
        if not self.is_private:
            return result
        name = result.id
        for tags in _slices(result):
            for tag, value in tags.items():
                name = name.replace(f"{tag}={value}", f"{tag}={self.value(tag, value)}")
        declared, over = self._stored.plan.declaration, result.averaged_over or ""
        models = {UNKNOWN_MODEL, *map(declared.model_of, declared.arms)}
        qualifier = result.qualifier
        for group in result.weights:
            coded = f" {self.value(over, group)} "
            qualifier = qualifier and qualifier.replace(f" {group} ", coded)
        changes = {
            "qualifier": qualifier,
            "id": name,
            "slice": result.slice and self.tags(result.slice),
            "between": result.between and tuple(map(self.tags, result.between)),
            "weights": {self.value(over, name): w for name, w in result.weights.items()},
            "caveats": tuple(dict.fromkeys(map(_in_general, result.caveats))),
            "audit": result.audit and self._audit(result.audit, result),
            "model": _if_declared(result.model, models.__contains__),
            "judge": result.judge and _if_declared(result.judge, {declared.judge}.__contains__),
        }
        return result.model_copy(update=changes)

    def _audit(self, audit: Audit, result: Result) -> Audit:
        why, over = audit.uncorrected, result.averaged_over or ""
        if why and any(g in why and self.value(over, g) != g for g in result.weights):
            why = "some groups have too few labelled items"
        by = tuple(map(self._items.masked, audit.by))
        return audit.model_copy(update={"by": by, "uncorrected": why})

    def _is_a_name(self, value: str) -> bool:
        return len(value) <= _LONGEST_LABEL and not self._items.are_named_in(value)

    def _read_tags(self) -> bytes:
        """For each tag's values, whether several items have it."""
        whole = self._stored.load()
        items: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
        for tag in whole.experiment.kept_tags:
            for table in (whole.items, *(run.trials for run in whole.runs)):
                for item, value in table.select(_ITEM, tag).drop_nulls().unique().iter_rows():
                    items[tag][value].add(item)
        for erratum in whole.plan.errata:
            for tag, value in erratum.tags.items():
                items[tag][value].add(erratum.item)
        for added in self._workspace.ledger.added_tags(self._stored.id):
            for item, value in added.values.items():
                items[added.name][value].add(item)
        shared = {tag: {v: len(of[v]) > 1 for v in sorted(of)} for tag, of in items.items()}
        return json.dumps(shared).encode()


def _slices(result: Result) -> Iterator[dict[str, str]]:
    return filter(None, (result.slice, *(result.between or ())))


def _if_declared(names: str, is_declared: Callable[[str], bool]) -> str:
    return names if is_declared(names) or all(map(is_declared, names.split(", "))) else HIDDEN


def _in_general(caveat: Caveat) -> Caveat:
    if caveat.public or caveat.redacted:
        return caveat.redacted or caveat
    said = "a note" if caveat.severity == "note" else "an objection"
    message = f"The rule {caveat.rule} has {said}. {_LEFT_OUT}"
    if caveat.severity != "note":
        message += f" {RULES[caveat.rule].summary}"
    return caveat.model_copy(update={"message": message, "fields": {}})
