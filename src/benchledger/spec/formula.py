"""Parses a metric's `formula`, such as `f1(predicted, actual)`. Nothing in it is evaluated."""

import re
from dataclasses import dataclass
from difflib import get_close_matches
from functools import lru_cache
from typing import NoReturn

_LABELS, _COUNTS = ("PREDICTED", "ACTUAL"), ("TP", "FP", "FN")
_SIGNATURES: dict[str, tuple[tuple[str, ...], ...]] = {
    "ratio": (("A", "B"),),
    "precision": (_LABELS, _COUNTS),
    "recall": (_LABELS, _COUNTS),
    "f1": (_LABELS, _COUNTS),
    "macro_f1": (_LABELS,),
    "auc": (("SCORE", "ACTUAL"),),
    "pass_at": (("K", "COLUMN"),),
    "pass_all": (("K", "COLUMN"),),
}
_LARGEST_K = 1000
_FUNCTION = re.compile(r"\s*([\w@^-]*)\s*")
_ARGUMENT = re.compile(r"""\s*(?:"([^"]+)"|'([^']+)'|([\w.@%-]+(?: +[\w.@%][\w.@%-]*)*))?\s*""")
_WHOLE_NUMBER = re.compile(r"^(-?[0-9]+)\.0+$")


@dataclass(frozen=True)
class Formula:
    function: str
    arguments: dict[str, str]
    """The argument for each parameter, such as `ACTUAL`."""

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(column for role, column in self.arguments.items() if role != "K")

    @property
    def labels(self) -> tuple[str, ...]:
        """The columns that hold classes, which may be text."""
        return tuple(column for role, column in self.arguments.items() if role in _LABELS)

    @property
    def numbers(self) -> tuple[str, ...]:
        return tuple(column for column in self.columns if column not in self.labels)

    @property
    def is_rate(self) -> bool:
        """Whether the formula's value lies between 0 and 1."""
        return self.function != "ratio"

    @property
    def has_positive_class(self) -> bool:
        return bool(self.labels) and self.function != "macro_f1"


@lru_cache
def parse_formula(text: str) -> Formula:
    """Parse a formula, or raise ValueError with the fault's position and the known functions."""

    def refuse(position: int, cause: str) -> NoReturn:
        known = ", ".join(map(_usage, _SIGNATURES))
        raise ValueError(f"at character {position + 1} of `{text}`, {cause}. The formulas: {known}")

    head = _FUNCTION.match(text)
    assert head
    function, position = head[1].lower(), head.end()
    if function not in _SIGNATURES:
        nearest = get_close_matches(function, _SIGNATURES, n=1)
        hint = f" (Did you mean {nearest[0]!r}?)" if nearest else ""
        refuse(head.start(1), f"{head[1]!r} is not a known function{hint}")
    if not text.startswith("(", position):
        refuse(position, "`(` is expected")
    arguments: list[str] = []
    while not text.startswith(")", position):
        argument = _ARGUMENT.match(text, position + 1)
        assert argument
        position = argument.end()
        if argument.lastindex is None:
            refuse(position, "a column's name is expected")
        if not text.startswith((",", ")"), position):
            refuse(position, "`,` or `)` is expected: give one column, with no arithmetic")
        arguments.append(argument[argument.lastindex])
    if text[position + 1 :].strip():
        refuse(position + 1, "the formula should end: it is one function, with no arithmetic")
    roles = next((each for each in _SIGNATURES[function] if len(each) == len(arguments)), None)
    if roles is None:
        refuse(head.end(), f"the arguments do not fit {_usage(function)}")
    formula = Formula(function, dict(zip(roles, arguments, strict=True)))
    k = formula.arguments.get("K", "1")
    if not (re.fullmatch("[0-9]{1,4}", k) and 1 <= int(k) <= _LARGEST_K):
        refuse(head.end() + 1, f"K must be a whole number from 1 to {_LARGEST_K}")
    if len(set(formula.columns)) < len(formula.columns):
        refuse(head.end(), "one column is given twice")
    return formula


def class_name(label: str) -> str:
    """Spell a class the same way whichever program wrote it: `true` and `1.0` are both `1`."""
    return {"true": "1", "false": "0"}.get(label.lower()) or _WHOLE_NUMBER.sub(r"\1", label)


def _usage(function: str) -> str:
    return " or ".join(f"{function}({', '.join(roles)})" for roles in _SIGNATURES[function])
