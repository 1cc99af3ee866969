"""How to read a result file as trials. Field docstrings are the manual's key reference."""

from typing import Annotated

from pydantic import ConfigDict, Field

from benchledger.spec.fields import Text, Texts
from benchledger.spec.roles import Declaration, Role

Labels = Annotated[Texts, Field(min_length=1)]


class Read(Declaration):
    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    rows: Annotated[Text | None, Role.GRADING] = None
    """Which of a file's tables holds the trials, or a path to nested rows such as `a[].b[]`."""
    query: Annotated[Text | None, Role.GRADING] = None
    """One DuckDB `SELECT` over the table `file`. Its result is the table of trials."""
    item: Annotated[Texts, Role.ANALYSIS] = ()
    """The column that names an item, or several that name it together."""
    arm: Annotated[Text | None, Role.ANALYSIS] = None
    """The column that names each row's arm."""
    repeat: Annotated[Texts, Role.ANALYSIS] = ()
    """Columns in which an item's rows differ only because they are repeats."""
    pass_: Annotated[dict[Text, Labels], Role.GRADING] = Field(default={}, alias="pass")
    """For a column of words, the labels that score 1. Any other label scores 0."""
