import pytest

from benchledger.documents.library import Library
from benchledger.ledger.workspace import Workspace

EVIDENCE = "evidence:\n  gain: {round: e/1, result: accuracy}\n"


@pytest.fixture
def write(tmp_path):
    (tmp_path / "bench.yaml").write_text("gate: {custom: {house-rule: SELECT 1}}")

    def write(name, header, *, raw=False):
        path = tmp_path / "ledger" / f"{name}.md"
        path.parent.mkdir(parents=True, exist_ok=True)
        rest = EVIDENCE if name.startswith("findings") else "date: 2026-12-25\n"
        path.write_bytes(header if raw else f"---\ntitle: T\n{header}\n{rest}---\nText".encode())
        return Library(Workspace(tmp_path))

    return write


@pytest.mark.parametrize(
    ("header", "line", "cause"),
    [
        ("status: current\nsupercedes: [good]", 4, "Did you mean 'supersedes'"),
        ("status: final", 3, "should be 'draft', 'current'"),
        ("status: current\ndate: 25/12/2026", 4, "should be a date"),
        ("status: current\nwaive: {pinned: }", 4, "a waiver needs a reason"),
        ("status: current\nwaive: {pinned: ' '}", 4, "a waiver needs a reason"),
        ("status: current\nwaive: {pinned: true}", 4, "a waiver needs a reason"),
        ("status: current\nwaive: {pined: Why}", 4, "Did you mean 'pinned'"),
        ("status: current\ncorrects: [goood]", 4, "Did you mean 'good'"),
        ("status: current\nsupersedes: bad", 4, "circle: bad -> bad"),
        ("status: current\nquoted: {x: {value: 1}}", 4, "source: is required"),
        ("status: current\nquoted: {gain: {value: 1, source: S}}", 4, "also the name"),
        ("status: current\ntitle: Again", 4, "given twice"),
    ],
)
def test_a_bad_finding_is_located_and_stops_no_other(write, header, line, cause):
    write("findings/good", "status: current\nwaive: {house-rule: It does not apply.}")
    library = write("findings/bad", header)
    assert list(library.findings) == ["good"]
    (problem,) = library.unreadable["ledger/findings/bad.md"].problems
    assert cause in problem.cause
    assert problem.line == line


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"# Only prose", "has no front matter"),
        (b"---\ntitle: caf\0\n---\n", "line 2: holds a NUL"),
        (b"---\ntitle: T\nstatus: current\n---\n", "must cite at least one result"),
        (b"---\nevidence: {gain: {say: improved}}\n---\n", "Did you mean 'says'"),
    ],
)
def test_a_file_that_is_no_finding_is_never_skipped_in_silence(write, content, cause):
    assert cause in str(write("findings/x", content, raw=True).unreadable["ledger/findings/x.md"])


def test_a_finding_saved_on_windows_reads_the_same(write):
    plain = f"---\ntitle: T\nstatus: current\n{EVIDENCE}---\nOne\nTwo\n"
    expected = write("findings/x", plain.encode(), raw=True).findings["x"]
    saved = plain.replace("\n", "\r\n").encode("utf-8-sig")
    assert write("findings/x", saved, raw=True).findings["x"] == expected
    assert (expected.body_line, expected.line_of("evidence", "gain")) == (7, 5)


def test_a_key_from_a_yaml_merge_has_a_line(write):
    library = write("findings/x", b"---\n<<: {title: T, status: draft}\n---\n", raw=True)
    assert library.findings["x"].line_of("title") == 2


def test_a_quoted_value_keeps_its_spelling(write):
    library = write("findings/x", "status: current\nquoted: {paper: {value: 0.630, source: S}}")
    assert library.findings["x"].quoted["paper"].value == "0.630"


def test_a_published_finding_supersedes_and_a_draft_does_not(write):
    write("findings/old", "status: current")
    library = write("findings/new", "status: draft\nsupersedes: [old]")
    assert library.status_of(library.findings["old"]) == "current"
    assert library.superseded_by(library.findings["old"]) == []

    library = write("findings/new", "status: current\nsupersedes: [old]")
    assert library.status_of(library.findings["old"]) == "superseded"
    assert library.superseded_by(library.findings["old"]) == [library.findings["new"]]


def test_a_correction_links_both_ways_and_leaves_the_status(write):
    write("findings/old", "status: current")
    library = write("findings/new", "status: current\ncorrects: [old]")
    assert library.corrected_by(library.findings["old"]) == [library.findings["new"]]
    assert library.status_of(library.findings["old"]) == "current"


def test_a_slip_in_a_successors_links_does_not_revive_what_it_replaced(write):
    write("findings/old", "status: current")
    library = write("findings/new", "status: current\nsupersedes: [old, typo]")
    assert library.status_of(library.findings["old"]) == "superseded"


def test_a_circle_makes_only_its_members_unreadable(write):
    write("findings/a", "status: current\nsupersedes: [b]")
    write("findings/b", "status: current\ncorrects: [a]")
    library = write("findings/c", "status: current\ncorrects: [a]")
    assert list(library.findings) == ["c"]
    assert "a -> b -> a" in str(library.unreadable["ledger/findings/a.md"])


def test_only_an_accepted_decision_supersedes(write):
    write("decisions/old", "status: accepted")
    library = write("decisions/new", "status: proposed\nsupersedes: [old]")
    assert library.status_of(library.decisions["old"]) == "accepted"
    library = write("decisions/new", "status: accepted\nsupersedes: [old]")
    assert library.status_of(library.decisions["old"]) == "superseded"


def test_a_decision_keeps_its_grounds_and_alternatives(write):
    write("findings/f", "status: current")
    header = "status: accepted\nfindings: [f]\nrejected: {Big pool: Too slow}\ndeferred: [Weights]"
    library = write("decisions/d", header)
    decision = library.decisions["d"]
    assert library.decisions_on(library.findings["f"]) == [decision]
    assert [(o.option, o.reason) for o in decision.rejected + decision.deferred] == [
        ("Big pool", "Too slow"),
        ("Weights", None),
    ]


def test_two_files_cannot_share_a_slug(write):
    write("findings/2025/x", "status: current")
    library = write("findings/X", "status: current")
    assert "has the same name as" in str(library.unreadable["ledger/findings/X.md"])
