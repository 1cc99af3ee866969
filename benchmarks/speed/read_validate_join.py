"""The least that comparing two files takes: read, validate and join them, with no statistics."""

import pandera.polars as pa
import polars as pl

schema = pa.DataFrameSchema(
    {
        "item_id": pa.Column(pl.String, unique=True),
        "score": pa.Column(pl.Float64, pa.Check.in_range(0, 1)),
    }
)
old, new = (
    schema.validate(pl.read_csv(file, schema_overrides={"score": pl.Float64}))
    for file in ("old.csv", "new.csv")
)
print(old.join(new, on="item_id").height)
