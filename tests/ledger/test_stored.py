import shutil

import pytest

from benchledger.core.errors import CheckError, InputError
from benchledger.ledger.stored import StoredRound
from benchledger.plans.plan import FORMAT
from tests.support.records import begin, edit_quietly, raise_a_score, sealed_round


@pytest.fixture
def stored(tmp_path):
    return StoredRound(tmp_path, sealed_round(tmp_path).id)


def causes(stored):
    return [
        f"{problem.file.rpartition('/')[2]} {problem.cause}" for problem in stored.seal_problems
    ]


def test_an_edit_that_keeps_size_and_time_breaks_the_seal(stored):
    raise_a_score(stored)
    (cause,) = causes(stored)
    assert cause.startswith("trials.csv was sealed as ")


def test_added_and_missing_files_break_the_seal(stored):
    (stored.folder / "items.csv").rename(stored.folder / "notes.csv")
    assert causes(stored) == [
        "items.csv is in the seal but missing",
        "notes.csv was added after the seal",
    ]


def test_a_file_managers_litter_does_not(stored):
    (stored.folder / ".DS_Store").write_text("")
    assert causes(stored) == []


def test_a_copy_of_a_round_is_not_a_second_round(stored, tmp_path):
    copy = StoredRound(tmp_path, "quiz/20300101T000000Z-00000000")
    shutil.copytree(stored.folder, copy.folder)
    assert causes(copy) == [f"seal.json is the seal of {stored.id}"]


@pytest.mark.parametrize("content", [b"", b"[]", b"\xff\xfe", b'{"format": 1}'])
def test_a_damaged_seal_is_a_problem_and_no_crash(stored, content):
    (stored.folder / "seal.json").write_bytes(content)
    assert {problem.file for problem in stored.seal_problems} == {stored.name_of("seal.json")}


def test_an_interrupted_round_says_so(tmp_path):
    assert "interrupted" in causes(begin(tmp_path).stored)[0]


@pytest.mark.parametrize("newer", ['"format": 99', '"format": 99, "unheard_of": true'])
def test_a_newer_format_asks_for_an_upgrade(stored, newer):
    plan = stored.folder / "plan.json"
    plan.write_text(plan.read_text().replace(f'"format": {FORMAT}', newer))
    with pytest.raises(InputError, match=r"(?s)plan\.json: is in ledger format 99.*Upgrade"):
        stored.load()


def test_swapped_columns_are_not_read_by_position(stored):
    edit_quietly(stored.folder / "01-only/trials.csv", "status,reason", "reason,status")
    with pytest.raises(CheckError, match="line 1: should start with item,repeat,status"):
        stored.load()


@pytest.mark.parametrize(
    ("column", "cell"), [("correct", "n/a"), ("repeat", "0.5"), ("cached", "?")]
)
def test_a_mistyped_cell_is_located(stored, column, cell):
    (file,) = stored.folder.glob("*/trials.csv")
    header, *rows = (line.split(",") for line in file.read_text().splitlines())
    rows[1][header.index(column)] = cell
    file.write_text("".join(",".join(row) + "\n" for row in (header, *rows)))
    with pytest.raises(CheckError) as raised:
        stored.load()
    (problem,) = raised.value.problems
    assert problem.file.endswith("trials.csv")
    assert (problem.line, problem.column) == (3, column) and repr(cell) in problem.cause
