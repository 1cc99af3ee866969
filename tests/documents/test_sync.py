import re

import pytest

from benchledger.core.result import Wording
from benchledger.documents.lookups import overruling_verdict
from benchledger.documents.typed_figures import typed_figures
from tests.support.projects import FINDING, QUALIFIER
from tests.support.rounds import results_of, scored

DELTA = "<!-- bench lookup/gain.delta -->{}<!-- /bench -->"
OTHER = "<!-- bench other/correct-new.delta -->{}<!-- /bench -->"
TABLE = "<!-- bench lookup table --><!-- /bench -->"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_sync_changes_the_number_and_no_other_byte(desk, encoding, newline):
    example = f"```\n{DELTA.format('example')}\n```"
    text = f"# Café  \n\n{example}\n\tUp {DELTA}. {QUALIFIER}".replace("\n", newline)
    readme = desk.root / "README.md"
    readme.write_bytes(text.format("+9.9 points").encode(encoding))
    readme.chmod(0o750)
    desk.bench("sync")
    assert readme.read_bytes() == text.format("+30.0 points").encode(encoding)
    assert readme.stat().st_mode & 0o777 == 0o750


def test_a_blocked_findings_numbers_are_withheld_until_it_passes(desk):
    desk.write("README.md", f"{QUALIFIER}\n{DELTA.format('')} {OTHER.format('')}")
    assert desk.bench("sync").stderr == ""
    passing = desk.read("README.md")
    desk.edit(FINDING, "says: improved", "says: regressed")
    desk.bench("sync", "--check", status=1)
    (warning,) = desk.bench("sync").stderr.splitlines()
    assert "README.md, line 2: the gate blocks lookup (verdict)" in warning
    assert DELTA.format("(withheld)") in desk.read("README.md")
    checks = desk.json("publish-gate", status=1)["checks"]
    assert {check["rule"] for check in checks if check["outcome"] == "block"} == {"verdict"}
    desk.edit(FINDING, "says: regressed", "says: improved")
    desk.bench("sync")
    assert desk.read("README.md") == passing


def test_one_sync_takes_out_a_withdrawn_findings_numbers(desk):
    desk.write("README.md", f"{DELTA.format('')}\n\n{TABLE}\n")
    desk.bench("sync")
    desk.edit(FINDING, "status: current", "status: withdrawn")
    assert "Likewise 1 more, as far as line 3." in desk.gate().says("numbers")
    desk.append("README.md", misspelt := "<!-- bench other/nothing --><!-- /bench -->")
    assert "Took out 2 numbers" in desk.bench("sync", status=1).stderr
    assert "30" not in desk.read("README.md")
    assert desk.read("README.md").count("(withdrawn)") == 2
    desk.edit("README.md", misspelt, "")
    desk.bench("sync", "--check")
    desk.bench("publish-gate")


def test_check_reports_both_values_and_writes_nothing(desk):
    desk.write("README.md", f"Title\n{OTHER.format('+9.9 points')}")
    before = desk.read("README.md")
    said = desk.bench("sync", "--check", status=1).stdout
    assert "README.md, line 2: other/correct-new.delta: +9.9 points -> +30.0 points" in said
    report = desk.json("sync", "--check", status=1)
    assert (report["passed"], report["stale"][0]["new"]) == (False, "+30.0 points")
    assert desk.read("README.md") == before
    desk.bench("sync")
    assert desk.json("sync", "--check")["stale"] == []


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_a_table_takes_its_qualifier_and_the_files_line_ends(desk, encoding):
    readme = desk.root / "README.md"
    readme.write_bytes(f"- Résultats\r\n\r\n  {TABLE}\r\n".encode(encoding))
    desk.bench("sync")
    text = readme.read_bytes().decode(encoding)
    assert text.count("\n") == text.count("\r\n")
    assert "\r\n  | gain (correct: new against old) | 50.0% " in text
    assert f"\r\n  - {QUALIFIER}\r\n" in text
    assert text.endswith("\r\n\r\n  <!-- /bench -->\r\n")
    desk.bench("sync", "--check")


def test_a_formatted_table_is_not_stale_but_an_edited_one_is(desk):
    desk.write("README.md", TABLE)
    desk.bench("sync")
    desk.edit("README.md", "---", "--------")
    desk.edit("README.md", " | ", "    | ")
    desk.bench("sync", "--check")
    desk.edit("README.md", "+30.0", "-30.0")
    desk.bench("sync", "--check", status=1)


def test_a_whole_value_carries_its_qualifier_until_the_file_shows_it(desk):
    whole = "<!-- bench lookup/gain --><!-- /bench -->\n"
    desk.write("README.md", whole * 2)
    desk.bench("sync")
    first, second = desk.read("README.md").splitlines()
    assert first.endswith(f"] ({QUALIFIER})<!-- /bench -->")
    assert QUALIFIER not in second
    desk.bench("sync", "--check")
    desk.append("README.md", QUALIFIER)
    desk.bench("sync")
    assert desk.read("README.md").count(QUALIFIER) == 1


def test_a_field_without_its_qualifier_is_told_what_to_add(desk):
    desk.write("README.md", DELTA.format(""))
    marker = "<!-- bench lookup/gain.qualifier --><!-- /bench -->"
    assert marker in desk.bench("sync").stderr
    desk.append("README.md", marker)
    assert desk.bench("sync").stderr == ""
    assert QUALIFIER in desk.read("README.md")


@pytest.mark.parametrize("status", ["draft", "exploratory", "historical"])
def test_only_a_current_findings_number_is_refreshed(desk, status):
    desk.edit(FINDING, "status: current", f"status: {status}")
    desk.write("README.md", DELTA.format("old"))
    assert status in desk.bench("sync", status=1).stderr
    assert desk.read("README.md") == DELTA.format("old")


@pytest.mark.parametrize(
    "broken", ["<!-- bench lookup/gain.detla --><!-- /bench -->", "<!-- bench lookup/gain -->"]
)
def test_one_bad_file_keeps_all_from_being_written(desk, broken):
    desk.append("bench.yaml", "gate: {files: [README.md, 'docs/**/*.md']}\n")
    desk.write("README.md", OTHER.format("old"))
    desk.write("docs/deep/page.md", broken)
    assert "docs/deep/page.md, line 1" in desk.bench("sync", status=1).stderr
    assert desk.read("README.md") == OTHER.format("old")


def test_a_listed_file_that_is_absent_is_an_error(desk):
    desk.append("bench.yaml", "gate: {files: [RAEDME.md]}\n")
    assert "RAEDME.md: cannot be read" in desk.bench("sync", status=2).stderr


def test_a_linked_file_stays_a_link(desk):
    desk.write("docs/index.md", OTHER.format(""))
    (desk.root / "README.md").symlink_to("docs/index.md")
    desk.bench("sync")
    assert (desk.root / "README.md").is_symlink()
    assert desk.read("docs/index.md") == OTHER.format("+30.0 points")


def test_bound_text_cannot_become_markup(desk):
    quoted = "quoted: {x: {value: '<!-- /bench --> `a` [b](c)', source: S}}\nevidence:"
    desk.edit(FINDING, "evidence:", quoted)
    desk.write("README.md", "<!-- bench lookup/x --><!-- /bench -->")
    desk.bench("sync")
    assert desk.read("README.md").count("<") == 2
    assert "](" not in desk.read("README.md")
    desk.bench("sync", "--check")


def test_a_file_that_is_not_text_is_refused_with_its_line(desk):
    (desk.root / "README.md").write_bytes(b"Title\n\0")
    assert "README.md, line 2: holds a NUL" in desk.bench("sync", status=2).stderr


def test_a_win_that_its_skips_take_away_says_so_wherever_it_is_bound(desk):
    """Both arms solve half of the items, and `new` skips those that it would fail."""
    rows = {"old": "{n},{odd},ok,", "again": "{n},{odd_but_one},ok,", "new": "{n},{first_half}"}
    for name, row in rows.items():
        lines = (
            row.format(
                n=f"q{n}",
                odd=n % 2,
                odd_but_one=n % 2 * (n > 1),
                first_half="1,ok," if n < 50 else ",skipped,too long",
            )
            for n in range(100)
        )
        desk.write(f"{name}.csv", "\n".join(["id,correct,status,reason", *lines]))
    desk.bench("import", "x", "old=old.csv", "new=new.csv", "old=again.csv", "--model", "none")
    desk.bench("new", "finding", "x", "--from", "x")

    def synced(text):
        bound = re.sub(r"\{(\S*)\}", r"<!-- bench x/correct-new\1 --><!-- /bench -->", text)
        desk.write("README.md", f"{bound}\n\nNot on all items: new skipped 50 of 100 trials.")
        desk.bench("sync")
        return re.sub("<!--.*?-->", "", desk.read("README.md")).rpartition("\n\n")[0]

    assert synced("Up {.delta}.\n\nThe verdict: {.verdict}.").startswith("Up +51.0 points.")
    for figures in ("{}", "{.delta} {.interval}"):
        assert synced(f"Up {figures}.") == "Up +51.0 points [+37.7, +64.2] (inconclusive)."
    assert synced("From {.baseline_value} to {.arm_value}") == "From 49.0% to 100.0% (inconclusive)"
    assert synced("- Inconclusive: {.delta}\n- Up {.delta}") == (
        "- Inconclusive: +51.0 points\n- Up +51.0 points (inconclusive)"
    )
    desk.edit("README.md", " (inconclusive)", "")
    desk.bench("sync", "--check", status=1)

    desk.edit("ledger/findings/x.md", "The verdict is {{ correct-new.verdict }}.", "")
    desk.bench("sync")
    desk.bench("site")
    page = desk.read("public/findings/x.html")
    assert "+51.0 points &#91;+37.7, +64.2&#93;</a> (inconclusive)" in page


@pytest.mark.parametrize(
    ("low", "high", "changed", "verdict"),
    [
        (0.1, 0.5, {"verdict": "improved"}, None),
        (-0.1, 0.5, {}, None),
        (-0.5, -0.1, {}, None),
        (-0.5, -0.1, {"better": "lower"}, "inconclusive"),
        (-0.5, -0.1, {"wording": Wording(rivals=("new",))}, "inconclusive"),
        (0.01, 0.02, {"verdict": "equivalent"}, "equivalent"),
        (-0.1, 0.5, {"expect": "no-worse", "margin": 0.2, "held": False}, "inconclusive"),
        (-0.1, 0.5, {"expect": "no-worse", "margin": 0.2, "held": True}, None),
        (-0.3, 0.5, {"expect": "no-worse", "margin": 0.2, "held": False}, None),
    ],
)
def test_only_an_interval_that_looks_like_a_win_owes_its_verdict(low, high, changed, verdict):
    tied = results_of(("old", scored([0, 1])), ("new", scored([0, 1])))["x/new/old"]
    result = tied.model_copy(update={"low": low, "high": high, "verdict": "inconclusive"} | changed)
    assert overruling_verdict(result) == verdict


GRID = """{qualifier}

<!-- bench {{lookup/gain, -, other/correct-new}}.{{-, arm_value, delta}} -->

| System | Accuracy | Change |
| --- | --: | --: |
| Ours \\| theirs | {} | {} |
| A paper | 63.4% | |
| Another | {} | {} |

<!-- /bench -->
"""


def test_one_pair_of_markers_binds_the_cells_of_an_authors_table(desk):
    desk.write("README.md", GRID.format("", "1.0%", "", "", qualifier=QUALIFIER).replace("  ", " "))
    assert "line 7: lookup/gain.delta: 1.0% ->" in desk.bench("sync", "--check", status=1).stdout
    desk.bench("sync")
    figures = ["80.0%", "+30.0 points"] * 2
    assert desk.read("README.md") == GRID.format(*figures, qualifier=QUALIFIER)
    assert typed_figures(desk.read("README.md"), []) == {8: ["63.4%"]}
    desk.edit(FINDING, "status: current", "status: withdrawn")
    desk.bench("sync")
    assert "| (withdrawn) | (withdrawn) |" in desk.read("README.md")


@pytest.mark.parametrize("slip", [("| A paper | 63.4% | |\n", ""), ("| 63.4% | |", "| 63.4% |")])
def test_a_table_of_another_shape_than_its_marker_is_not_filled_in(desk, slip):
    text = GRID.format("", "", "", "", qualifier=QUALIFIER).replace(*slip)
    desk.write("README.md", text)
    assert "names 3 rows of 3 cells" in desk.bench("sync", status=1).stderr
    assert desk.read("README.md") == text
