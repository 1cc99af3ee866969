import polars as pl

from benchledger.trials.columns import LINE
from benchledger.trials.readers import Reader, Source
from benchledger.trials.sheet import MetricHint, Sheet


def read(source: Source, own_arms: bool) -> list[Sheet]:
    rows = [
        {"item": line.partition(" - ")[2], "passed": line.startswith("ok"), LINE: number}
        for number, line in enumerate(source.text.splitlines(), 1)
        if line.startswith(("ok ", "not ok "))
    ]
    metrics = {"passed": MetricHint("higher", (0, 1))}
    return [Sheet(source.origin, "tap", pl.DataFrame(rows), (source.path,), metrics=metrics)]


READER = Reader("TAP", lambda source: source.head.startswith("TAP version"), read)
