"""What the steps of reading pass to each other: the arms' sheets, and the command's context."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import NamedTuple, Self

import polars as pl

from benchledger.core.errors import Problem
from benchledger.core.notices import Note
from benchledger.core.reading import ColumnRole
from benchledger.reading.names import Meaning, folded, words
from benchledger.reading.options import Options
from benchledger.reading.stops import Choice, UndeclaredError
from benchledger.spec.experiment import Experiment
from benchledger.spec.metric import Metric
from benchledger.trials import cells
from benchledger.trials.columns import ITEM
from benchledger.trials.sheet import Sheet


class Use(NamedTuple):
    """What a column was used for."""

    role: ColumnRole
    detail: str | None = None


@dataclass(frozen=True, kw_only=True)
class ArmSheet(Sheet):
    """A sheet with the arm that it belongs to. One or more of them make a run."""

    arm: str = ""
    own_arm: str | None
    """The arm's name in the file itself, if it has one."""
    argument: int
    """The position of the argument that it came from."""
    path: Path | None
    """The file or folder that was named. None for a table in memory."""
    named: bool
    """The user gave the arm's name."""
    headers: Mapping[str, str]
    """Maps the name of each of the file's columns, as used here, to the file's own spelling."""
    uses: Mapping[str, Use] = field(default_factory=dict)
    """The columns that a step has found a use for."""
    meanings: Mapping[str, Meaning] = field(default_factory=dict)
    """The columns whose meaning comes from `--pass`, from pass and fail, or from a stated unit."""

    @property
    def key(self) -> list[str]:
        """The columns that name the items."""
        return [header for header, use in self.uses.items() if use.role == "item"]

    @property
    def unit_columns(self) -> list[str]:
        """The columns, and the values beside the table, that state a unit."""
        return [n for n in (*self.headers, *self.stated) if words(n)[-1] in ("unit", "units")]

    def using(self, header: str, role: ColumnRole, detail: str | None = None) -> Self:
        return replace(self, uses={**self.uses, header: Use(role, detail)})

    def unused_headers(self) -> list[str]:
        return [header for header in self.headers if header not in self.uses and header != ITEM]

    def renaming(self, names: dict[str, str]) -> Self:
        headers = {names.get(header, header): spelt for header, spelt in self.headers.items()}
        inherited = frozenset(names.get(header, header) for header in self.inherited)
        return replace(self, rows=self.rows.rename(names), headers=headers, inherited=inherited)

    def with_column(self, header: str, values: pl.Series | pl.Expr) -> Self:
        return replace(self, rows=self.rows.with_columns(values.alias(header)))

    def sql(self, name: str) -> str:
        """Spell a column for `--query`, in quotes only where it needs them."""
        from benchledger.shell.sql import quoted

        spelt = self.headers.get(cells.find_column(self, name) or name, name)
        is_plain = re.fullmatch(r"[A-Za-z_]\w*", spelt, re.ASCII)
        return spelt if is_plain and spelt.lower() not in _sql_keywords() else quoted(spelt)

    def stop(
        self, code: str, cause: str, choices: Sequence[Choice], remedy: str = "", **fields: object
    ) -> UndeclaredError:
        """Make the error that shows this sheet's columns, and a command for each choice."""
        problem = Problem(cause, self.origin)
        return UndeclaredError(problem, choices, self, remedy, code=code, **fields)


Sheets = Sequence[ArmSheet]


@cache
def _sql_keywords() -> frozenset[str]:
    from benchledger.shell.sql import connect

    with connect() as database:
        query = "SELECT keyword_name FROM duckdb_keywords() WHERE keyword_category != 'unreserved'"
        return frozenset(word for (word,) in database.execute(query).fetchall())


@dataclass
class Context:
    """What the user has declared for one command, and what its report will say of the reading."""

    options: Options
    declared: Experiment | None
    for_ledger: bool
    prefixes: Mapping[str, str]
    """What goes before the ids of each dataset, where those of a suite use the same ids."""
    is_item_proposed: bool
    """`options.item` comes from a command that is being tried, and not from the user."""
    notes: list[str] = field(default_factory=list)
    alerts: list[str] = field(default_factory=list)
    """Doubts about the answer, which the report prints before it."""

    @property
    def known(self) -> Mapping[str, Metric]:
        """The metrics that `bench.yaml` declares."""
        return self.declared.metrics if self.declared else {}

    @property
    def is_deciding(self) -> bool:
        """Whether the result sets an exit status or is recorded, so guessing is not allowed."""
        return self.for_ledger or self.options.require is not None

    @property
    def named(self) -> set[str]:
        """The folded names of the columns that the user declared as metrics or tags."""
        inputs = (column for own in self.options.columns(self.known).values() for column in own)
        tags = (*self.options.tags, *(self.declared.kept_tags if self.declared else ()))
        return set(map(folded, (*inputs, *self.options.directed, *tags)))

    def note(self, code: str, sentence: str, **fields: object) -> None:
        self.notes.append(Note(sentence, code, fields))

    def warn(
        self, code: str, sentence: str, choices: Sequence[Choice], *, stop: bool, **fields: object
    ) -> None:
        """Add a warning to print above the result or, with `stop`, raise it with the choices."""
        if stop:
            raise UndeclaredError(sentence, choices, None, "", code=code, **fields)
        self.alerts.append(Note(sentence, code, fields))
