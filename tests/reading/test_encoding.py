import gzip
import json
import unicodedata
from contextlib import chdir

import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

from benchledger.cli.main import main
from benchledger.core.files import decode, encode_like
from tests.support.cli import bench, bench_json
from tests.support.tables import DOCUMENT_OF, GO_OUTPUT, sheet_from

TEXT_OF = {
    "csv": "item,score\ncafé,1\n",
    "tsv": "item\tscore\ncafé\t1\n",
    "json": '[\n{"item": "café", "score": 1}\n]',
    "jsonl": '{"item": "café", "score": 1}\n{"item": "b", "score": 0}\n',
    "go-bench": GO_OUTPUT,
    **{name: json.dumps(each, ensure_ascii=False) + "\n" for name, each in DOCUMENT_OF.items()},
}


@pytest.mark.parametrize("format", TEXT_OF)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"])
def test_every_text_format_survives_windows_and_gzip(tmp_path, format, encoding):
    clean = sheet_from(tmp_path, TEXT_OF[format])
    saved = TEXT_OF[format].replace("\n", "\r\n").encode(encoding)
    for content in (saved, gzip.compress(saved)):
        sheet = sheet_from(tmp_path, content)
        assert (sheet.format, sheet.rows.rows()) == (format, clean.rows.rows())


@pytest.mark.parametrize(
    ("mark", "encoding"),
    [("", "utf-8"), ("", "cp1252")]
    + [("\ufeff", name) for name in ("utf-8", "utf-16-le", "utf-16-be", "utf-32-le")],
)
@settings(derandomize=True, deadline=None, database=None, max_examples=40)
@given(st.lists(st.sampled_from(["a,", "é;", "µs", "€ ", "ñ0", "\r\n", "\x1b[0m", "BM25"])))
def test_short_text_is_read_exactly_and_written_back_as_it_was(mark, encoding, words):
    text = mark + "".join(words)
    data = text.encode(encoding)
    assert decode(data)[0] == text
    assert encode_like(data, f"{text}.") == f"{text}.".encode(encoding)


@pytest.mark.parametrize(("flag", "written"), [("--markdown", "&#26032;"), ("--all", r"\u65b0")])
def test_a_windows_console_gets_escapes_for_what_it_cannot_show(tmp_path, flag, written):
    (tmp_path / "r.csv").write_text("item,score\na,1\nb,0\n")
    with chdir(tmp_path):
        run = CliRunner(charset="cp1252").invoke(main, ["compare", "r.csv", "新=r.csv", flag])
    assert run.exit_code == 0
    assert written in run.stdout


ACCENTED = "item,correct,note\nq1,1,a\n{},0,b\nq3,1,c\n"


@pytest.mark.parametrize(
    ("item", "saved"),
    [
        ("café", ACCENTED.format("café").encode() + b"q4,1,\xe9\n"),
        ("voilà", ACCENTED.format("voilà").encode() + b"q4,1,\xe9\n"),
        ("問題", ACCENTED.format("問題").encode() + b"q4,1,\x81\n"),
        ("café", ACCENTED.format("cafe\u0301").encode() + b"q4,1,\xe9\n"),
        ("café", ACCENTED.format("café").encode().decode("cp437").encode("utf-16")),
        ("café", ACCENTED.format("café").encode("ascii", "replace")),
        ("café", ACCENTED.format("caf\\u00e9").encode()),
        ("\ufb01le", ACCENTED.format("file").encode()),
    ],
)
def test_an_id_that_is_spelt_in_two_ways_is_refused(tmp_path, item, saved):
    (tmp_path / "old.csv").write_bytes(ACCENTED.format(item).encode())
    (tmp_path / "new.csv").write_bytes(saved)
    error = " ".join(bench(tmp_path, "compare", "old.csv", "new.csv", status=2).stderr.split())
    assert "new.csv, line 3: the id" in error
    assert f"is {item!r} of old.csv" in error


@pytest.mark.parametrize(
    ("old", "new", "paired"),
    [
        ("café", unicodedata.normalize("NFD", "café"), 3),
        ("café", "cafè", 2),
        ("café,1,a\ncafÃ©", "cafÃ©,1,a\ncafé", 4),
        ("x²,1,a\nx2", "x2", 3),
    ],
)
def test_other_accented_ids_pair_or_are_missing(tmp_path, old, new, paired):
    (tmp_path / "old.csv").write_bytes(ACCENTED.format(old).encode())
    (tmp_path / "new.csv").write_bytes(ACCENTED.format(new).encode())
    result = bench_json(tmp_path, "compare", "old.csv", "new.csv")["results"][0]
    assert result["n_items"] == paired
