"""The result of a query, and its values as JSON."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any


@dataclass(frozen=True)
class Answer:
    columns: tuple[str, ...]
    rows: Iterator[tuple[Any, ...]]
    """The rows, which are fetched on demand and can be read only once."""
    warnings: tuple[str, ...] = ()

    def dicts(self) -> Iterator[dict[str, Any]]:
        """Yield each row as a dict of JSON values."""
        for row in self.rows:
            yield dict(zip(self.columns, map(json_value, row), strict=True))


def json_value(value: Any) -> Any:
    """Convert a cell to a JSON value. NaN and infinity become None."""
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float | Decimal):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, dict):
        return {str(key): json_value(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [json_value(inner) for inner in value]
    return value.isoformat() if isinstance(value, datetime | date | time) else str(value)
