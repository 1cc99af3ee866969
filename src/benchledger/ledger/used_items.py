"""Tells whether the items that a round used survived a change to its dataset's pin."""

from pathlib import Path

import polars as pl

from benchledger.core.errors import BenchError
from benchledger.datasets.items import load_items
from benchledger.ledger.stored import StoredRound
from benchledger.spec.config import Config
from benchledger.trials.columns import ITEM, ITEM_HASH


def count_added_items(root: Path, config: Config, name: str, stored: StoredRound) -> int | None:
    """Count the items that the experiment `name` has gained since the round.

    Return None if an item of the round is changed or gone, or if that cannot be told: the data is
    absent, or it is a folder or is listed by a command, so that an item is more than its row.
    """
    try:
        today = load_items(root, config, config.experiments[name], execute=False)
        used: pl.DataFrame = stored.items()
    except BenchError:
        return None
    if today is None or used.join(today.table, on=[ITEM, ITEM_HASH], how="anti").height:
        return None
    return today.table.height - used.height
