import gzip

import pytest

from benchledger.trials.columns import LINE
from tests.support.tables import cells_from, refusal, sheet_from, trials_from

CLEAN = "item,score\n007,0.5\ncafé,1\n3.10,0.25\n"
SAVED_AS = {
    "clean": CLEAN,
    "no final newline": CLEAN.strip(),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "doubled cr": CLEAN.replace("\n", "\r\r\n"),
    "utf-8 mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16-be": f"\ufeff{CLEAN}".encode("utf-16-be"),
    "windows-1252": CLEAN.encode("cp1252"),
    "decomposed accent": CLEAN.replace("é", "e\u0301"),
    "gzip": gzip.compress(CLEAN.encode(), mtime=0),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "semicolons": "item;score\n007;0,5\ncafé;1,0\n3.10;0,25\n",
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "title": "Nightly results\n\n" + CLEAN,
    "title as wide as the table": "Nightly results, run 3\n" + CLEAN,
    "title wider than the table": "Results, run 3, May\n\n" + CLEAN,
    "start like zlib": "x^2," + CLEAN.replace("\n", "\n1,").removesuffix("1,"),
    "padded title": "Nightly results,\n,\n" + CLEAN,
    "labelled values above": "Model:,small\nDate:,May\n" + CLEAN,
    "comments": "# by hand\n" + CLEAN + "# end\n",
    "blank rows": CLEAN.replace("\n", "\n\n,\n"),
    "spaces": " Item , SCORE\n 007 , 0.5\ncafé , 1 \n3.10, 0.25\n",
    "quotes": '"item","score"\n"007","0.5"\n"café","1"\n"3.10","0.25"\n',
    "trailing delimiters": CLEAN.replace("\n", ",\n"),
    "row labels": ",item,score\n0,007,0.5\n1,café,1\n2,3.10,0.25\n",
    "two files joined": "item,score\n007,0.5\nitem,score\ncafé,1\n3.10,0.25\n",
    "summary rows": CLEAN + "\nTotal,1.75\nMean,0.58\n",
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_file_as_people_save_it_gives_the_clean_result(tmp_path, form):
    trials = trials_from(tmp_path, SAVED_AS[form])
    assert trials.select("item", "score").rows() == [("007", 0.5), ("café", 1), ("3.10", 0.25)]


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ('item,note\na,"one\ntwo, three"\nb,x\n', [2, 4]),
        ('Title\n\nitem,note\n\na,"one\ntwo"\nb,x\n', [5, 7]),
        ("item,score\na,1\n,\nb,0\n", [2, 4]),
    ],
)
def test_rows_know_their_line_in_the_file(tmp_path, text, lines):
    assert sheet_from(tmp_path, text).rows[LINE].to_list() == lines


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "item,score,x\na,1,1\nb,1\nc,0,0\n",
            "line 3: has 2 cells, but the header on line 1 has 3",
        ),
        ('item,score,x\n"a,",1,1\nb,1\nc,0,0\n', "line 3: has 2 cells"),
        ("item,score\na,0,5\nb,0,7\nc,0,1\n", "line 2: has 3 cells"),
        ("item,score\na,pass,x\nb,fail,z\n", "line 2: has 3 cells"),
        ("item,score,score\na,1,0\n", "line 1: the header 'score' appears more than once"),
        ('item,score\na,1\n"b,1\nc,0\n', "line 3: a quoted cell is never closed"),
        ("a,1\nb,0\n", "line 1: holds values where the column names should be"),
        ("item,score\na,1\nb\0\0\0", "line 3: holds a NUL"),
        ("item,score\n", "has no rows"),
        ("", "is empty"),
    ],
)
def test_a_broken_table_is_refused_with_its_line(tmp_path, text, message):
    assert message in refusal(tmp_path, text)


def test_a_quote_inside_a_cell_is_only_a_character(tmp_path):
    rows = cells_from(tmp_path, 'item,score\n5" disk,1\n3" disk,0\n')
    assert [row["item"] for row in rows] == ['5" disk', '3" disk']


def test_a_tsv_written_without_quoting_keeps_its_quotes(tmp_path):
    assert cells_from(tmp_path, 'item\tscore\n"Hi" she said\t1\n')[0]["item"] == '"Hi" she said'


def test_a_header_may_use_a_word_that_its_cells_use(tmp_path):
    assert cells_from(tmp_path, "item,correct\na,correct\n") == [
        {"item": "a", "correct": "correct"}
    ]


@pytest.mark.parametrize("text", ["name,score\ntask,1\nb,0\n", "kind,answer\ntask,Rome\ntask,7\n"])
def test_a_cell_that_reads_like_a_header_stays_a_cell(tmp_path, text):
    assert len(cells_from(tmp_path, text)) == 2


def test_one_column_of_timings_is_a_table(tmp_path):
    assert cells_from(tmp_path, "seconds\n1.5\n2\n") == [{"seconds": "1.5"}, {"seconds": "2"}]


def test_what_is_left_out_is_noted(tmp_path):
    notes = " ".join(sheet_from(tmp_path, "Title\n" + CLEAN + "Total,1.75\n").notes)
    assert "header is on line 2" in notes
    assert "line 6: left out 'Total'" in notes


def test_a_total_that_does_not_add_up_is_refused(tmp_path):
    assert "line 5, column 'item': 'Total' looks like" in refusal(tmp_path, CLEAN + "Total,9\n")


def test_a_task_named_like_a_statistic_stays_an_item(tmp_path):
    trials = trials_from(tmp_path, "item,score\nsort,1\nparse,1\nmean,1\n")
    assert trials["item"].to_list() == ["sort", "parse", "mean"]


@pytest.mark.parametrize("exponent", [0, -8])
@pytest.mark.parametrize(("figure", "kept"), [("2.02", 21), ("1.95", 20)])
def test_a_summary_row_must_equal_the_mean_at_any_scale(tmp_path, exponent, figure, kept):
    rows = "".join(f"size{i},{1 + i / 10:.1f}e{exponent}\n" for i in range(20))
    assert len(cells_from(tmp_path, f"item,seconds\n{rows}empty,{figure}e{exponent}\n")) == kept
