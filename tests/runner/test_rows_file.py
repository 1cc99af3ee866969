"""Following the rows of a command that is still writing them."""

import pytest

from benchledger.datasets.items import Naming
from benchledger.runner.rows_file import Tail


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("trials.csv", "Item,Cost USD\na,1\nb,2,stray\n"),
        ("trials.csv", "Question ID,cost_usd\na,1\nb,2\n"),
        ("trials.jsonl", '{"Question-Id": "a", "cost_usd": 1}\n{"ITEM": "b", "cost_usd": 2}\n'),
    ],
)
def test_columns_are_found_in_any_spelling(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    tail = Tail(tmp_path, Naming(field="question_id"), expected_items=2)
    tail.read(["cost_usd"])
    assert (tail.items, tail.spent) == ({"a", "b"}, {"cost_usd": 3})
