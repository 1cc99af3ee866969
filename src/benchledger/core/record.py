"""The base of every typed value that is read from or written to a file."""

from typing import Self

from pydantic import BaseModel, ConfigDict


class Record(BaseModel):
    """An immutable typed value. An unknown key is an error and is never ignored."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    def replace(self, **fields: object) -> Self:
        """Return a copy with these fields replaced. The new values are not validated."""
        return self.model_copy(update=fields)
