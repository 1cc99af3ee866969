"""Defines `read`, which maps a file to trials. The docstrings are the manual's reference."""

from typing import Annotated

from pydantic import ConfigDict, Field

from benchledger.core.record import Record
from benchledger.spec.fields import Text, Texts

Labels = Annotated[Texts, Field(min_length=1)]


class Read(Record):
    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    rows: Text | None = None
    """Which of a file's tables holds the trials, or a path to nested rows such as `a[].b[]`."""
    query: Text | None = None
    """One DuckDB `SELECT` over the table `file`. Its result is the table of trials."""
    item: Texts = ()
    """The column that names an item, or several that name it together."""
    arm: Text | None = None
    """The column that names each row's arm."""
    repeat: Texts = ()
    """The columns that tell an item's repeats apart, such as `seed`."""
    pass_: dict[Text, Labels] = Field(default={}, alias="pass")
    """For a column of words, the labels that score 1. Any other label scores 0."""
