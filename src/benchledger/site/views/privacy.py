"""Keeps private ids, and the free text of trials and runs, out of what the site shows of a round.

Text can quote an item in any form, so it is never searched for quotations. Instead, a value is
shown only if it is on a list of what is known to be harmless: a number, a name from `bench.yaml`,
an id that may be shown, or a slice's label. A field that is added to a result later is therefore
hidden, if it holds text, until it is listed here.
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, TypeVar

from benchledger.core.hashing import hash_json
from benchledger.core.notices import Note, Some
from benchledger.core.numbers import average_qualifier
from benchledger.core.record import Record
from benchledger.core.result import UNCODED, UNKNOWN_MODEL, Audit, Caveat, Confusion, Result
from benchledger.core.rule_ids import RuleId
from benchledger.gate.check import Check
from benchledger.gate.rulebook import RULES
from benchledger.history.privacy import HIDDEN, Exposure, PrivateItems, item_ids
from benchledger.ledger.stored import StoredRound
from benchledger.ledger.workspace import Workspace
from benchledger.spec.formula import class_name

_ITEM = "item"
_LONGEST_LABEL = 40
_IDENTIFIER = re.compile(r"[!-~]{1,100}")
"""An id or a model's name, as opposed to a sentence: ASCII with no spaces."""
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?")
_VERSION = re.compile(r"\d+(?:\.\d+)+|\b[0-9a-f]{7,64}\b")
_COMMIT = re.compile(r"[0-9a-f]{7,64}")
_PUNCTUATION = re.compile(r"[/,=|\[\]]")
"""What joins names in a result's id and in a slice's label."""

_CHOSEN_TEXT: dict[type[Record], set[str]] = {
    Result: {
        *("id", "kind", "metric", "arm", "baseline", "slice", "between", "scale", "unit"),
        *("method", "noise_floor_basis", "verdict", "fingerprint", "model", "caveats", "standing"),
        *("expect", "better", "summary", "judge", "qualifier", "alternatives", "audit"),
        *("answered_by", "weights", "wording", "formula", "confusion"),
    },
    Audit: {"by", "uncorrected"},
}
"""The fields whose text is published, once `RoundPrivacy.result` has cleaned it."""

_QUOTE_NO_TEXT: set[str] = {
    *(RuleId.SEALED, RuleId.PINNED, RuleId.PROVENANCE, RuleId.ORDER_CONTROL, RuleId.DRIFT),
    *(RuleId.SAME_ROUND, RuleId.COMPARATORS, RuleId.CALIBRATED, RuleId.JUDGE, RuleId.DENOMINATOR),
    *(RuleId.ERRORS, RuleId.TAIL_SAMPLES, RuleId.NOISE_FLOOR, RuleId.VERDICT, RuleId.CLUSTERS),
    *(RuleId.CONTRACT, RuleId.RATCHET, RuleId.PREREGISTERED, RuleId.HOLDOUT, RuleId.SIBLINGS),
    *(RuleId.QUALIFIER, RuleId.NUMBERS),
}
"""The rules whose own messages hold only numbers, ids of results, and what authors wrote."""

Shown = TypeVar("Shown", Result, Audit)


class RoundPrivacy:
    def __init__(
        self,
        workspace: Workspace,
        items: PrivateItems,
        stored: StoredRound,
        results: Sequence[Result],
        exposure: Exposure,
    ) -> None:
        self._workspace = workspace
        self._items = items
        self._stored = stored
        self._results = results
        self.is_private = exposure == "nothing"
        self.shows_text = exposure == "text"

    @cached_property
    def codes(self) -> dict[str, dict[str, str]]:
        """By column, a stand-in for each value that may not be shown, so that rows still pair."""
        if self.shows_text:
            return {}
        hidden = {
            column: [value for value in values if value not in self._labels[column]]
            for column, values in self._values.items()
        }
        # In sorted order, anyone who has the dataset could tell which value each stands for.
        salt, classes = self._stored.content_hash, self._stored.plan.declaration.label_columns
        codes = {
            column: {
                value: f"private-{n}"
                for n, value in enumerate(sorted(values, key=lambda v: hash_json([salt, v])), 1)
            }
            for column, values in hidden.items()
            if values and column not in classes
        }
        for column in classes:
            codes[column] = {value: self.class_(class_name(value)) for value in hidden[column]}
        return codes

    def class_(self, name: str) -> str:
        """What to show of a class. Its stand-in is the same as predicted and as actual."""
        return (
            name
            if self.shows_text
            else self._class_codes.get(name, name if name in self._classes else HIDDEN)
        )

    @cached_property
    def _classes(self) -> set[str]:
        """The classes that are shown. A prediction that is no item's class is free text."""
        declared = self._stored.plan.declaration
        actual = {
            m.parsed.labels[-1] for m in declared.metrics.values() if m.parsed and m.parsed.labels
        }
        return {"0", "1"} | {
            class_name(value)
            for column in declared.label_columns
            for value, is_shared in self._values[column].items()
            if self._is_shown(column, value, is_shared)
            or (column in actual and not self.is_private and self._is_a_label(value, is_shared))
        }

    @cached_property
    def _class_codes(self) -> dict[str, str]:
        columns, salt = self._stored.plan.declaration.label_columns, self._stored.content_hash
        hidden = {class_name(v) for column in columns for v in self._values[column]} - self._classes
        shuffled = sorted(hidden, key=lambda name: hash_json([salt, name]))
        return {name: f"private-{n}" for n, name in enumerate(shuffled, 1)}

    def value(self, column: str, value: str) -> str:
        return self.codes.get(column, {}).get(value, value)

    def tags(self, tags: Mapping[str, str]) -> dict[str, str]:
        return {tag: self.value(tag, value) for tag, value in tags.items()}

    def text(self, text: str, instead: str = "") -> str:
        """What to show of free text that a trial or a run wrote."""
        return text if self.shows_text or not text else instead

    def identifier(self, name: str | None) -> str:
        """What to show of the name of a model or a harness, as a trial or a run gave it."""
        is_plain = not self.is_private and _IDENTIFIER.fullmatch(name or "")
        return name or "" if self.shows_text or is_plain else ""

    def commit(self, text: str | None) -> str:
        """What to show of a commit, which an imported file may give as any text."""
        return self.text(text or "", instead=text if text and _COMMIT.fullmatch(text) else "")

    def version(self, text: str | None) -> str:
        """What to show of a version: only the numbers, unless all text is shown."""
        numbers = [] if self.is_private else _VERSION.findall(text or "")
        return self.text(text or "", instead=" ".join(numbers[:3]))

    def allows(self, value: object) -> bool:
        """Whether every text in a nested value is made of names that the site shows."""
        return self.shows_text or all(
            text in self._names or self._names.issuperset(filter(None, _PUNCTUATION.split(text)))
            for text in _texts(value)
        )

    def may_quote(self, said: Caveat | Note) -> bool:
        """Whether a sentence was made only from values that may be shown."""
        is_public = self.shows_text or (isinstance(said, Caveat) and said.public)
        return is_public or (said.code != UNCODED and self.allows([*said.fields.values()]))

    def may_quote_check(self, check: Check) -> bool:
        """A rule's own message has no fields. It can name results, and repeat their caveats."""
        if check.caveat:
            return self.may_quote(check.caveat)
        return self.shows_text or check.rule in self._quotable_rules

    @cached_property
    def _quotable_rules(self) -> set[str]:
        slices = (tags for result in self._results for tags in _slices(result))
        if any(self.tags(tags) != tags for tags in slices):
            return set()
        caveats = {caveat for result in self._results for caveat in result.caveats}
        return _QUOTE_NO_TEXT - {caveat.rule for caveat in caveats if not self.may_quote(caveat)}

    def result(self, result: Result) -> Result:
        if self.shows_text:
            return result
        name = result.id
        for tags in _slices(result):
            for tag, value in tags.items():
                name = name.replace(f"{tag}={value}", f"{tag}={self.value(tag, value)}")
        over, qualifier = result.averaged_over or "", result.qualifier
        coded = {self.value(over, group): weight for group, weight in result.weights.items()}
        if qualifier and over:
            named, hidden = (average_qualifier(over, each) for each in (result.weights, coded))
            qualifier = qualifier.replace(named, hidden)
        return self._cleaned(
            result,
            qualifier=qualifier,
            id=name,
            slice=result.slice and self.tags(result.slice),
            between=result.between and tuple(map(self.tags, result.between)),
            weights=coded,
            confusion=tuple(map(self._confusion, result.confusion)),
            caveats=tuple(dict.fromkeys(map(self._caveat, result.caveats))),
            audit=result.audit and self._audit(result.audit),
            model=self._models(result.model),
            answered_by=result.answered_by and self._models(result.answered_by),
            judge=result.judge and self._models(result.judge),
        )

    def _confusion(self, counts: Confusion) -> Confusion:
        return counts.model_copy(update={"label": counts.label and self.class_(counts.label)})

    def _cleaned(self, record: Shown, **changes: Any) -> Shown:
        """Apply the changes, and reset each field with text that nobody chose to publish."""
        kind = type(record)
        for name, value in vars(record).items():
            may_hold_text = value and not isinstance(value, int | float)
            if may_hold_text and name not in _CHOSEN_TEXT[kind] and not self.allows(value):
                changes[name] = kind.model_fields[name].get_default(call_default_factory=True)
        return record.model_copy(update=changes)

    def _caveat(self, caveat: Caveat) -> Caveat:
        """Keep a caveat whose fields may be shown. Redact any other, or describe its rule."""
        if self.may_quote(caveat):
            return caveat
        if caveat.redacted:
            return caveat.redacted
        said = "a note" if caveat.severity == "note" else "an objection"
        message = f"The rule {caveat.rule} has {said}, whose details could quote an item."
        if caveat.severity != "note":
            message += f" {RULES[caveat.rule].summary}"
        return Caveat(rule=caveat.rule, severity=caveat.severity, code=caveat.code, message=message)

    def _audit(self, audit: Audit) -> Audit:
        return self._cleaned(audit, by=tuple(map(self._items.masked, audit.by)))

    def _models(self, names: str) -> str:
        listed = [names] if names in self._names else names.split(", ")
        return ", ".join(n if n in self._names else self.identifier(n) or HIDDEN for n in listed)

    @cached_property
    def _names(self) -> set[str]:
        """The names that the round's declaration gives, and the ids and labels that are shown."""
        declared = self._stored.plan.declaration
        models = [UNKNOWN_MODEL, declared.judge or "", *map(declared.model_of, declared.arms)]
        columns = [_ITEM, *declared.metrics, *declared.number_columns, *self._values]
        shown = (value for values in self._labels.values() for value in values)
        return {self._stored.id, *models, *columns, *declared.arms, *declared.claims, *shown}

    @cached_property
    def _values(self) -> dict[str, dict[str, bool]]:
        """By column, each id or tag value, with whether several items have it."""
        added = self._workspace.ledger.added_tags(self._stored.id)
        key = [self._stored.content_hash, [tag.model_dump_json() for tag in added]]
        tags = json.loads(self._workspace.cache.recall("tag-values", key, self._read_tags))
        return {**tags, _ITEM: dict.fromkeys(item_ids(self._workspace, self._stored), False)}

    @cached_property
    def _labels(self) -> dict[str, set[str]]:
        """By column, the values that are shown as they are."""
        classes = self._stored.plan.declaration.label_columns

        def is_shown(column: str, value: str, is_shared: bool) -> bool:
            if column in classes:
                return class_name(value) in self._classes
            return self._is_shown(column, value, is_shared)

        return {
            column: {value for value, shared in values.items() if is_shown(column, value, shared)}
            for column, values in self._values.items()
        }

    def _is_shown(self, column: str, value: str, is_shared: bool) -> bool:
        is_workload = self._stored.plan.declaration.unit == "trial"
        is_name = not self.is_private and (is_workload or bool(_IDENTIFIER.fullmatch(value)))
        if column == _ITEM:
            return is_name
        if column not in self._sliced or self._items.are_named_in(value):
            return not self.is_private and bool(_NUMBER.fullmatch(value))
        return self._is_a_label(value, is_shared or is_name)

    def _is_a_label(self, value: str, is_shared: bool) -> bool:
        return is_shared and len(value) <= _LONGEST_LABEL and not self._items.are_named_in(value)

    @cached_property
    def _sliced(self) -> set[str]:
        return {tag for result in self._results for tags in _slices(result) for tag in tags}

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


def _texts(value: object) -> Iterator[str]:
    """Yield every string in a nested value. A dictionary's keys count too: they may be data."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, Record):
        yield from _texts([*vars(value).values()])
    elif isinstance(value, dict):
        keys = () if value.keys() == Some.model_fields.keys() else value
        yield from _texts([*keys, *value.values()])
    elif isinstance(value, list | tuple | set | frozenset):
        for part in value:
            yield from _texts(part)


def _slices(result: Result) -> Iterator[dict[str, str]]:
    return filter(None, (result.slice, *(result.between or ())))
