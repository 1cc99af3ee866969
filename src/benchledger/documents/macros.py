r"""Writes a finding's numbers as LaTeX macros, for `\bench{FINDING/NAME.FIELD}`."""

from collections.abc import Callable
from contextlib import suppress

from benchledger.core.errors import InputError
from benchledger.core.hashing import hash_json, short
from benchledger.core.text import latex_text
from benchledger.documents.lookups import FIELDS, OF_THE_CHANGE, Figure, overruling_verdict
from benchledger.documents.records import Finding

# These fields can contain the text of private items, and the macros travel with the paper.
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


def macros(finding: Finding, text_of: Callable[[str], str]) -> str:
    """Define a macro for each `NAME.FIELD` for which `text_of` raises no InputError.

    The text goes between two markers, each of which is inside a LaTeX comment.
    """
    suffixes = ["", *(f".{field}" for field in (*FIELDS, "source") if field not in _LEFT_OUT)]
    lines = ["", _COMMANDS]
    for target in (name + end for name in (*finding.evidence, *finding.quoted) for end in suffixes):
        with suppress(InputError):
            lines.append(rf"\benchdefine{{{finding.slug}/{target}}}{{{text_of(target)}}}")
    return "\n".join([*lines, "% "])


def as_latex(figure: Figure) -> str:
    """Format a figure, followed by any verdict or qualifier that must go with it."""
    text, field = latex_text(figure.text), figure.field
    if figure.cited is None:
        return text
    qualifier, verdict = figure.cited.result.qualifier, overruling_verdict(figure.cited.result)
    key = short(hash_json(qualifier))
    if verdict and field in OF_THE_CHANGE and field not in ("low", "high"):
        text += f" ({verdict})"
    if qualifier and field in _QUALIFIED:
        text += rf"\benchunless{{{key}}}{{{latex_text(qualifier)}}}"
    return rf"\benchshown{{{key}}}{text}" if field == "qualifier" else text
