"""Records a column that is constant in each file, such as `judge`, as a fact of its run."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from benchledger.reading import names
from benchledger.reading.columns import OF_THE_TRIAL, holds_numbers, spelt_alike
from benchledger.reading.inputs import ArmSheet
from benchledger.reading.names import folded, has_word, word_set
from benchledger.spec.experiment import Experiment
from benchledger.trials.columns import ANSWER_FIELDS, ITEM_HASH, MODEL
from benchledger.trials.conditions import recorded
from benchledger.trials.status import error_columns

_SAMPLE = 2000
_FEWEST_CONSTANT = 3
_LARGEST_PANEL = 3

# A constant that none of these lists knows is "unexplained", and `--require` waits for `--vary`.
_JUDGES = word_set("judge judges grader evaluator scorer verifier autoeval rater annotator critic")
_CONDITIONS = _JUDGES | word_set(
    "rubric unit units metric scale scoring grading harness dataset split machine host hardware "
    "cpu gpu device os platform arch build timeout limit threshold tolerance budget"
)
_OTHER_CONDITIONS = re.compile(
    r"(?:task|benchmark|bench|suite|eval|evaluation|data|corpus)_(?:version|revision)$"
    r"|max_(?:score|steps|turns|attempts|time)$"
)
_SETTINGS = word_set(
    "arm variant system model config configuration method version agent provider approach strategy "
    "setup algorithm llm engine backend implementation impl pipeline retriever checkpoint mode "
    "revision commit branch sha prompt template temperature top k threads workers batch params max"
)
_NUMERIC_SETTINGS = re.compile(
    r"(?:limit|timeout|budget|threshold|tolerance|temperature|version|top_[kp])(?:_\w{1,7})?$"
    r"|max_(?:score|steps|turns|attempts|tokens)$"
)
_MOMENTS = word_set("timestamp date started finished created at")
_HARMLESS = names.REPEATS | word_set(
    "id uuid name label tag title description experiment job session time start end path file "
    "filename dir url source shard fold user author"
)


def with_constant_columns(sheets: Sequence[ArmSheet], experiment: Experiment) -> list[ArmSheet]:
    """Add to each sheet's facts the constants that differ between the sheets.

    A column that names the judge is always added, since it may differ in a later round.
    """
    own = (*experiment.number_columns, *experiment.kept_tags, *OF_THE_TRIAL, MODEL, ITEM_HASH)
    taken = set(map(folded, (*own, *ANSWER_FIELDS)))
    found = [dict(_constants(sheet, taken)) for sheet in sheets]
    values: dict[str, set[str]] = {}
    for constants in found:
        for header, value in constants.items():
            values.setdefault(folded(header), set()).add(value)
    spelt = {folded(header): header for constants in reversed(found) for header in constants}

    def is_recorded(header: str) -> bool:
        is_judge = has_word(header, _JUDGES) and _fact_of(header) == "conditions"
        return is_judge or len(values[folded(header)]) > 1

    return [
        _with_facts(sheet, {h: value for h, value in own.items() if is_recorded(h)}, spelt)
        for sheet, own in zip(sheets, found, strict=True)
    ]


def _constants(sheet: ArmSheet, taken: set[str]) -> Iterator[tuple[str, str]]:
    ignored = {*error_columns(sheet), *sheet.meanings, *(sheet.inherited & sheet.stated.keys())}
    for header in () if sheet.metrics else sheet.unused_headers():
        if folded(header) in taken or header in ignored or _fact_of(header) is None:
            continue
        # Several judges in one file are a panel, which is as much a condition as one judge.
        is_judge = names.words(header)[-1] in _JUDGES | {MODEL} and has_word(header, _JUDGES)
        most = _LARGEST_PANEL if is_judge and not holds_numbers(sheet, header) else 1
        if sheet.rows[header].head(_SAMPLE).drop_nulls().n_unique() > most:
            continue
        texts = spelt_alike(sheet, header).drop_nulls()
        is_filled = 2 * len(texts) > sheet.rows.height and len(texts) >= _FEWEST_CONSTANT
        if is_filled and texts.n_unique() <= most:
            yield header, " | ".join(texts.unique().sort())
    for name, value in sheet.stated.items():
        if name not in sheet.uses and _is_setting(name, value):
            yield name, value


def _is_setting(name: str, value: str) -> bool:
    """Whether a value stated beside the table is a setting, and not a total or a remark."""
    if _fact_of(name) not in ("conditions", "settings"):
        return False
    if re.fullmatch(r"[\d.e+%-]+", value):
        return _NUMERIC_SETTINGS.search(folded(name)) is not None
    return names.words(name)[-1] not in _HARMLESS - {"name"}


def _fact_of(header: str) -> str | None:
    """The field of `HarnessFacts` that a constant belongs in, or None if it is harmless."""
    last, name = names.words(header)[-1], folded(header)
    is_measured = names.mentions_a_measure(header) and not _NUMERIC_SETTINGS.search(name)
    if last in _MOMENTS or last == "label":
        return None
    if (has_word(header, _CONDITIONS) and not is_measured) or _OTHER_CONDITIONS.search(name):
        return "conditions"
    if re.search(r"eval(?:uation)?_(?:model|llm|prompt)", name):
        return "unexplained"  # It may be the judge's, or that of the system under test.
    if has_word(header, _SETTINGS) and not is_measured:
        return "settings"
    return None if is_measured or last in _HARMLESS else "unexplained"


def _with_facts(
    sheet: ArmSheet, constants: Mapping[str, str], spelt: Mapping[str, str]
) -> ArmSheet:
    for header, value in constants.items():
        fact = _fact_of(header) or ""
        if fact != "conditions" and value.lower() == sheet.arm.lower():
            sheet = sheet.using(header, "arm")
            continue
        entry = recorded({spelt[folded(header)]: value})
        facts = sheet.facts.model_copy(update={fact: getattr(sheet.facts, fact) | entry})
        whose = "of the system: " if fact == "settings" else ""
        detail = f"{whose}{next(iter(entry.values()), 'not shown')}"
        sheet = replace(sheet, facts=facts).using(header, "condition", detail)
    return sheet
