import json

import pytest

from benchledger.core.errors import InputError
from benchledger.reading import read
from benchledger.trials.columns import LINE
from benchledger.trials.readers import Source
from tests.support.tables import cells_from, refusal, sheet_from, trials_from, written

A, B = {"id": "a", "score": "1"}, {"id": "b", "score": "0"}


@pytest.mark.parametrize(
    "document",
    [
        [A, B],
        {"model": "small", "results": [A, B]},
        {"meta": {"seed": 1}, "run": {"answers": [A, B]}},
        {"results": [A, B], "providers": [{"name": "x"}]},
        {"a": {"score": 1}, "b": {"score": 0}},
        {"a": {"score": 1, "messages": [{"role": "user"}]}, "b": {"score": 0, "messages": []}},
        {"config": {"seed": 1}, "results": {"a": {"score": 1}, "b": {"score": 0}}},
        {"id": ["a", "b"], "score": [1, 0]},
        {"id": {"0": "a", "1": "b"}, "score": {"0": 1, "1": 0}},
        {"columns": ["id", "score"], "data": [["a", 1], ["b", 0]]},
    ],
)
def test_rows_are_found_wherever_the_document_keeps_them(tmp_path, document):
    assert cells_from(tmp_path, json.dumps(document, indent=1)) == [A, B]


@pytest.mark.parametrize(
    "document", [{"x": [A], "y": [B]}, {"x": {"results": [A]}, "y": {"results": [B]}}]
)
def test_the_key_that_groups_rows_becomes_a_column(tmp_path, document):
    assert cells_from(tmp_path, json.dumps(document)) == [{"group": "x", **A}, {"group": "y", **B}]


def test_indented_objects_one_after_another_are_rows(tmp_path):
    assert cells_from(tmp_path, "\n".join(json.dumps(row, indent=2) for row in (A, B))) == [A, B]


def test_nested_scalars_become_columns_and_transcripts_do_not(tmp_path):
    rows = [{"item": "a", "usage": {"tokens": {"in": 5}}, "messages": [{"text": "x" * 99_999}]}]
    assert cells_from(tmp_path, json.dumps(rows)) == [{"item": "a", "usage.tokens.in": "5"}]


@pytest.mark.parametrize("layout", ["[{}, {}]", "{}\n{}\n"])
@pytest.mark.parametrize(
    ("spelled", "item"),
    [
        *((text, text) for text in ("3.10", "12e3", "3.1", "7", "12345678901234567890123")),
        ("7.0", "7"),
        ('"007"', "007"),
        (r'"cut \ud83d"', r"cut \ud83d"),
    ],
)
def test_an_id_keeps_its_spelling(tmp_path, layout, spelled, item):
    text = layout.format(f'{{"item": {spelled}, "score": 1}}', '{"item": "z", "score": NaN}')
    assert trials_from(tmp_path, text).select("item", "score").rows() == [(item, 1), ("z", None)]
    assert trials_from(tmp_path, text.replace("NaN", "0"))["item"][0] == item


def test_json_lines_keep_their_line_numbers_and_late_fields(tmp_path):
    text = '{"item": "a"}\n' * 6000 + '\n{"item": "b", "status": "error"}\n'
    last = sheet_from(tmp_path, text).rows.row(-1, named=True)
    assert last == {"item": "b", "status": "error", LINE: 6002}


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_regular_and_irregular_lines_keep_their_order(tmp_path, end):
    lines = ['{"id": "a", "n": 1}', '{"n": NaN, "id": "b", "x": {"y": 2}}', " ", '{"id": "c"}']
    assert sheet_from(tmp_path, end.join(lines)).rows.rows() == [
        ("a", "1", None, 1),
        ("b", None, "2", 2),
        ("c", None, None, 4),
    ]


def test_a_file_of_one_json_line_is_one_row(tmp_path):
    assert cells_from(tmp_path, '{"seconds": 1.5}\n', "trials.jsonl") == [{"seconds": "1.5"}]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"accuracy": 0.8, "n": 100}', "Export the per-item samples"),
        ('{"em": {"mean": 1, "std": 0}, "f1": {"mean": 1, "std": 0}}', "Export the per-item"),
        ('{"model": "x", "metrics": {"accuracy": 0.8}}', "Export the per-item samples"),
        ('[{"item": "a", "score": 1, "score": 0}]', "the key 'score' appears twice"),
        ('{"item": "a"}\n{"item": "b", "item": "c"}', "line 2: the key 'item' appears twice"),
        ('{"item": "a"}\n{"item": "b", "sco', "line 2: is not valid JSON"),
        ('[\n{"item": "a"},\n]', "line 3: is not valid JSON"),
        ('// note\n[{"item": "a"}]', "line 1: is not valid JSON"),
        ('{"item": "a"}\n7\n', "line 2: is not an object"),
        ('[{"item": "a"}, null]', "row 2: is not an object"),
        ('{"x": [{"a": 1}], "y": [{"b": 1}]}', "different tables under 'x', 'y'"),
        ('[{"item": "a", "score": 1}, {"item": "b", "score": [1]}]', "row 2, column 'score'"),
        ('[{"item": "a", "score": Infinity}]', "row 1, column 'score': 'Infinity' is infinite"),
    ],
)
def test_json_that_would_be_misread_is_refused(tmp_path, text, message):
    assert message in refusal(tmp_path, text)


def test_a_path_with_a_nameless_step_is_refused_and_never_multiplies_rows(tmp_path):
    with pytest.raises(InputError) as raised:
        read(written(tmp_path, json.dumps({"x": [A, B]})), rows="x" + "[]" * 40)
    assert raised.value.code == "no-such-rows"


def test_a_source_tells_a_document_from_lines(tmp_path):
    document = Source(written(tmp_path, ' {"a": 1}\n'.encode("utf-16"), "one"))
    lines = Source(written(tmp_path, '{"a": 1}\n\n{"a": 2}\n', "two"))
    assert (document.json, lines.json, lines.first_json) == ({"a": 1}, None, {"a": 1})
    assert list(lines.each_json_line()) == [(1, {"a": 1}), (3, {"a": 2})]
