"""Keeps private ids, and the free text of trials and runs, out of what the site shows of a round.

Text can quote an item in any form, so it is never searched for quotations. Instead, a value is
shown only if it is on a list of what is known to be harmless: a number, a name from `bench.yaml`,
an id that may be shown, or a slice's label. A field that is added to a result later is therefore
hidden, if it holds text, until it is listed here.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, TypeVar

from benchledger.analysis.derivations import with_qualifier
from benchledger.analysis.ranking import is_headline
from benchledger.core.hashing import hash_json
from benchledger.core.notices import Note, Some
from benchledger.core.record import Record
from benchledger.core.result import (
    UNCODED,
    UNKNOWN_MODEL,
    Audit,
    Caveat,
    Result,
    claim_name,
    plain_id,
)
from benchledger.core.rule_ids import RuleId
from benchledger.gate.check import Check
from benchledger.gate.rulebook import RULES
from benchledger.history.privacy import HIDDEN, Exposure
from benchledger.ledger.round import Round
from benchledger.ledger.stored import StoredRound
from benchledger.site.views.disclosure import Disclosure
from benchledger.spec.formula import class_name
from benchledger.trials.columns import ITEM

_LONGEST_LABEL = 40
IDENTIFIER = re.compile(r"[!-~]{1,100}")
"""An id or a model's name, as opposed to a sentence: ASCII with no spaces."""
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?")
_VERSION = re.compile(r"\d+(?:\.\d+)+|\b[0-9a-f]{7,64}\b")
_PUNCTUATION = re.compile(r"[/,=|\[\]]")
"""The characters that join names in a result's id and in a slice's label."""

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
        public: Disclosure,
        stored: StoredRound,
        load: Callable[[], Round],
        results: Sequence[Result],
        exposure: Exposure,
    ) -> None:
        self._workspace, self._items = public.workspace, public.private_items
        self._stored, self._load, self._results = stored, load, results
        self.is_private, self.shows_text = exposure == "nothing", exposure == "text"
        self._slices = [tags for r in results for tags in (r.slice, *(r.between or ())) if tags]
        self._sliced = {tag for tags in self._slices for tag in tags}

    @cached_property
    def codes(self) -> dict[str, dict[str, str]]:
        """By column, a stand-in for each value that may not be shown, so that rows still pair."""
        codes = {}
        for column, values in {} if self.shows_text else self._values.items():
            if column in self._stored.plan.declaration.label_columns:
                hidden = [value for value in values if class_name(value) not in self._classes]
                codes[column] = {value: self.class_(class_name(value)) for value in hidden}
            elif hidden := [value for value in values if not self._is_shown(column, value)]:
                codes[column] = self._stand_ins(hidden)
        return codes

    def value(self, column: str, value: str) -> str:
        return self.codes.get(column, {}).get(value, value)

    def tags(self, tags: Mapping[str, str]) -> dict[str, str]:
        return {tag: self.value(tag, value) for tag, value in tags.items()}

    def class_(self, name: str) -> str:
        """Return a class's name or its stand-in, which is the same for predicted and actual."""
        is_shown = self.shows_text or name in self._classes
        return name if is_shown else self._class_codes.get(name, HIDDEN)

    def text(self, text: str, instead: str = "") -> str:
        """Return a trial's or a run's free text if it is public, or else `instead`."""
        return text if self.shows_text or not text else instead

    def identifier(self, name: str | None) -> str:
        """Return a reported model or harness name if it may be shown, or else an empty string."""
        is_plain = not self.is_private and IDENTIFIER.fullmatch(name or "")
        return name if name and (self.shows_text or is_plain) else ""

    def models(self, names: str) -> str:
        """Show a comma-separated list of models, hiding the names that could be free text."""
        if self.shows_text or names in self._names:
            return names
        shown = (n if n in self._names else self.identifier(n) for n in names.split(", "))
        return ", ".join(name or HIDDEN for name in shown)

    def commit(self, text: str | None) -> str:
        """Show a commit only if it is a hash, since an imported file may give any text for it."""
        return text if text and (self.shows_text or re.fullmatch("[0-9a-f]{7,64}", text)) else ""

    def version(self, text: str | None) -> str:
        """Show only the numbers of a version, unless all text is shown."""
        numbers = [] if self.is_private else _VERSION.findall(text or "")
        return self.text(text or "", instead=" ".join(numbers[:3]))

    def may_quote(self, said: Caveat | Note) -> bool:
        """Return whether a sentence was made only from values that may be shown."""
        is_public = self.shows_text or (isinstance(said, Caveat) and said.public)
        return is_public or (said.code != UNCODED and self._allows([*said.fields.values()]))

    def may_quote_check(self, check: Check) -> bool:
        if check.caveat:
            return self.may_quote(check.caveat)
        return self.shows_text or check.rule in self._quotable_rules

    @cached_property
    def _quotable_rules(self) -> set[str]:
        """The rules whose messages may be shown. A message can name slices and repeat caveats."""
        if any(self.tags(tags) != tags for tags in self._slices):
            return set()
        caveats = {caveat for result in self._results for caveat in result.caveats}
        return _QUOTE_NO_TEXT - {caveat.rule for caveat in caveats if not self.may_quote(caveat)}

    def result(self, result: Result) -> Result:
        """Return a copy of the result that may be published."""
        if self.shows_text:
            return result
        over, audit = result.averaged_over or "", result.audit
        confusion = (n.replace(label=n.label and self.class_(n.label)) for n in result.confusion)
        shown = self._cleaned(
            result,
            slice=result.slice and self.tags(result.slice),
            between=result.between and tuple(map(self.tags, result.between)),
            weights={self.value(over, group): weight for group, weight in result.weights.items()},
            confusion=tuple(confusion),
            caveats=tuple(dict.fromkeys(map(self._caveat, result.caveats))),
            audit=audit and self._cleaned(audit, by=tuple(map(self._items.masked, audit.by))),
            model=self.models(result.model),
            answered_by=result.answered_by and self.models(result.answered_by),
            judge=result.judge and self.models(result.judge),
        )
        # The id and the qualifier name tag values, so both are written again from the shown ones.
        shown = shown.replace(id=_rebuilt_id(shown)) if "[" in shown.id else shown
        return with_qualifier(shown) if over else shown

    def _cleaned(self, record: Shown, **changes: Any) -> Shown:
        """Apply the changes, and reset each field with text that nobody chose to publish."""
        kind = type(record)
        for name, value in vars(record).items():
            may_hold_text = value and not isinstance(value, int | float)
            if may_hold_text and name not in _CHOSEN_TEXT[kind] and not self._allows(value):
                changes[name] = kind.model_fields[name].get_default(call_default_factory=True)
        return record.model_copy(update=changes)

    def _caveat(self, caveat: Caveat) -> Caveat:
        """Keep a caveat whose fields may be shown. Redact any other, or describe its rule."""
        if shown := caveat if self.may_quote(caveat) else caveat.redacted:
            return shown
        said = "a note" if caveat.severity == "note" else "an objection"
        message = f"The rule {caveat.rule} has {said}, whose details could quote an item."
        if caveat.severity != "note":
            message += f" {RULES[caveat.rule].summary}"
        return Caveat(rule=caveat.rule, severity=caveat.severity, code=caveat.code, message=message)

    def _allows(self, value: object) -> bool:
        """Return whether every text in a nested value is made of names that the site shows."""
        return all(
            text in self._names or self._names.issuperset(filter(None, _PUNCTUATION.split(text)))
            for text in _texts(value)
        )

    @cached_property
    def _names(self) -> set[str]:
        """The names that the round's declaration gives, and the ids and labels that are shown."""
        declared, values = self._stored.plan.declaration, self._values
        models = [UNKNOWN_MODEL, declared.judge or "", *map(declared.model_of, declared.arms)]
        columns = [*declared.metrics, *declared.number_columns, *values]
        shown = (v for name in values for v in values[name] if v not in self.codes.get(name, ()))
        return {self._stored.id, *models, *columns, *declared.arms, *declared.claims, *shown}

    def _stand_ins(self, values: Iterable[str]) -> dict[str, str]:
        """Number the values in a shuffled order. A sorted order would reveal which is which."""
        shuffled = sorted(values, key=lambda value: hash_json([self._stored.content_hash, value]))
        return {value: f"private-{n}" for n, value in enumerate(shuffled, 1)}

    @cached_property
    def _classes(self) -> set[str]:
        """The classes that are shown. A prediction that is no item's class counts as free text."""
        declared = self._stored.plan.declaration
        formulas = (metric.parsed for metric in declared.metrics.values() if not self.is_private)
        actual = {formula.labels[-1] for formula in formulas if formula and formula.labels}
        return {"0", "1"} | {
            class_name(value)
            for column in declared.label_columns
            for value, is_shared in self._values[column].items()
            if self._is_shown(column, value)
            or (column in actual and is_shared and self._fits_a_label(value))
        }

    @cached_property
    def _class_codes(self) -> dict[str, str]:
        columns = self._stored.plan.declaration.label_columns
        names = {class_name(value) for column in columns for value in self._values[column]}
        return self._stand_ins(names - self._classes)

    def _is_shown(self, column: str, value: str) -> bool:
        is_workload = self._stored.plan.declaration.unit == "trial"
        is_name = not self.is_private and (is_workload or bool(IDENTIFIER.fullmatch(value)))
        if column == ITEM:
            return is_name
        if column not in self._sliced or self._items.are_named_in(value):
            return not self.is_private and bool(_NUMBER.fullmatch(value))
        return (self._values[column][value] or is_name) and self._fits_a_label(value)

    def _fits_a_label(self, value: str) -> bool:
        return len(value) <= _LONGEST_LABEL and not self._items.are_named_in(value)

    @cached_property
    def _values(self) -> dict[str, dict[str, bool]]:
        """By column, each id or tag value, with whether several items have it."""
        workspace, stored = self._workspace, self._stored
        added = workspace.ledger.added_tags(stored.id)

        def read() -> dict[str, dict[str, bool]]:
            whole = self._load()
            tables = [whole.items, *(run.trials for run in whole.runs)]
            items: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
            for tag in whole.experiment.kept_tags:
                for table in tables:
                    for item, value in table.select(ITEM, tag).drop_nulls().unique().iter_rows():
                        items[tag][value].add(item)
            for erratum in whole.plan.errata:
                for tag, value in erratum.tags.items():
                    items[tag][value].add(erratum.item)
            for each in added:
                for item, value in each.values.items():
                    items[each.name][value].add(item)
            shared = {tag: {v: len(of[v]) > 1 for v in sorted(of)} for tag, of in items.items()}
            return shared | {ITEM: {item: False for table in tables for item in table[ITEM]}}

        key = [stored.content_hash, [tag.model_dump_json() for tag in added]]
        return workspace.cache.recall_json("tag-values", key, read)


def _rebuilt_id(result: Result) -> str:
    """Write the brackets of a result's id from its slices. A claim's hold only its workload."""
    if result.standing == "claim" and not is_headline(result):
        return f"{claim_name(result)}[{ITEM}={(result.slice or {}).get(ITEM)}]"
    return f"{result.id.partition('[')[0]}[{plain_id(result).partition('[')[2]}"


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
