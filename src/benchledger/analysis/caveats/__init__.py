"""Finds the caveats on a round's results. There is one module for each kind of doubt."""

from benchledger.core.result import Caveat, Result


def with_caveats(result: Result, *caveats: Caveat, **fields: object) -> Result:
    """Copy a result with more caveats, and with any other fields changed."""
    return result.replace(caveats=(*result.caveats, *caveats), **fields)
