import polars as pl
import pytest

from benchledger.ledger.tables import in_ledger_order


@pytest.mark.parametrize("start", ["", "a rather long é"])
def test_ids_sort_by_their_bytes_however_little_tells_them_apart(start):
    ends = ["", "\0", "\0a", "é", "ê", "z", "12345678", "123456789", "12345678!", "1234567é", "😀"]
    rows = [(start + end, repeat) for end in reversed(ends) for repeat in (1, 0)]
    table = pl.DataFrame(rows, ["item", "repeat"], orient="row")
    found = in_ledger_order(table, table.schema)
    assert found.rows() == sorted(rows, key=lambda row: (row[0].encode(), row[1]))
