r"""A finding's numbers as LaTeX: `\bench{FINDING/NAME.FIELD}` gives what a marker would."""

from collections.abc import Iterator, Mapping
from contextlib import suppress

from benchledger.core.errors import InputError
from benchledger.core.hashing import hash_json, short
from benchledger.core.text import latex_text
from benchledger.documents.library import Cited, Library
from benchledger.documents.lookups import FIELDS, field_text, look_up
from benchledger.documents.overruled import OF_THE_CHANGE, overruling_verdict
from benchledger.documents.records import Finding

# These can repeat the text of private items, and a file of macros goes wherever its paper does.
_LEFT_OUT = ("id", "slice", "subject", "model", "judge")
_QUALIFIED = (None, "value", "delta", "arm_value", "baseline_value")

# \benchshown notes in the .aux file that the paper shows a qualifier. Until it does, \benchunless
# puts the qualifier after each number.
_COMMANDS = r"""\providecommand\bench{}
\DeclareRobustCommand\bench[1]{\ifcsname bench:\detokenize{#1}\endcsname
  \csname bench:\detokenize{#1}\endcsname
  \else\PackageError{benchledger}{No number is named \detokenize{#1}}{}\fi}
\def\benchdefine#1{\expandafter\gdef\csname bench:\detokenize{#1}\endcsname}
\def\benchshown#1{\immediate\write\csname @auxout\endcsname
  {\global\string\expandafter\let\string\csname\space bench-#1\string\endcsname\string\empty}}
\def\benchunless#1#2{\ifcsname bench-#1\endcsname\else\ (#2)\fi}"""


def macros(library: Library, finding: Finding, cited: Mapping[str, Cited]) -> str:
    values = {_target(name, field): text for name in cited for field, text in _fields(cited[name])}
    for name in finding.quoted:
        for target in (name, f"{name}.value", f"{name}.source"):
            values[target] = latex_text(look_up(library, finding, target).text)
    return _block(finding, values)


def withheld_macros(finding: Finding, word: str) -> str:
    """Every name that a paper may use gives `word`, so that the paper still compiles."""
    names, fields = (*finding.evidence, *finding.quoted), (None, "source", *FIELDS)
    return _block(finding, {_target(name, field): word for name in names for field in fields})


def _fields(cited: Cited) -> Iterator[tuple[str | None, str]]:
    qualifier, verdict = cited.result.qualifier, overruling_verdict(cited.result)
    key = short(hash_json(qualifier))
    for field in (None, *(field for field in FIELDS if field not in _LEFT_OUT)):
        with suppress(InputError):  # The result has no such field.
            text = latex_text(field_text(cited, field))
            if verdict and field in OF_THE_CHANGE and field not in ("low", "high"):
                text += f" ({verdict})"
            if qualifier and field in _QUALIFIED:
                text += rf"\benchunless{{{key}}}{{{latex_text(qualifier)}}}"
            yield field, rf"\benchshown{{{key}}}{text}" if field == "qualifier" else text


def _target(name: str, field: str | None) -> str:
    return f"{name}.{field}" if field else name


def _block(finding: Finding, values: Mapping[str, str]) -> str:
    """It stands between two markers, each of which is in a LaTeX comment."""
    lines = (rf"\benchdefine{{{finding.slug}/{name}}}{{{text}}}" for name, text in values.items())
    return "\n".join(["", _COMMANDS, *lines, "% "])
