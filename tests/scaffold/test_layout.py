import subprocess

import pytest

from benchledger import Project
from benchledger.spec.loading import load_config, parse_config
from benchledger.trials.schemas import project_schemas
from tests.support.cli import bench
from tests.support.dvc import dvc


def files_in(root):
    paths = (path for path in root.rglob("*") if path.is_file() and ".git" not in path.parts)
    return {path.relative_to(root).as_posix(): path.read_bytes() for path in paths}


@pytest.mark.end_to_end
def test_an_empty_folder_becomes_a_repository_with_a_valid_project(tmp_path):
    printed = bench(tmp_path, "init").stdout

    assert (tmp_path / ".git").is_dir()
    assert load_config(tmp_path).experiments == {}
    assert not project_schemas(tmp_path).trial.columns
    assert all(name in printed for name in files_in(tmp_path))
    assert "`dvc repro`" in printed
    assert dvc(tmp_path, "config", "core.analytics").stdout.strip() == "false"


def test_the_library_makes_the_folder_and_prints_nothing(tmp_path, capsys):
    assert Project.init(tmp_path / "new" / "one").root == tmp_path / "new" / "one"
    assert capsys.readouterr() == ("", "")


def test_the_commented_sample_is_a_valid_declaration(repo):
    repo.bench("init")
    sample = repo.read("bench.yaml").partition("\n\n")[2].replace("experiments: {}", "experiments:")
    lines = (line.removeprefix("#").removeprefix(" ") for line in sample.splitlines())

    assert parse_config("\n".join(lines)).experiments["my-change"].is_runnable


def test_running_it_again_changes_no_byte_even_of_edited_files(repo):
    repo.bench("init", "--example")
    for name, content in files_in(repo.root).items():
        (repo.root / name).write_bytes(content + b"# mine\n")
    before = files_in(repo.root)

    printed = repo.bench("init", "--example").stdout

    assert files_in(repo.root) == before
    assert "no example was added" in printed


def test_the_example_replaces_only_an_unedited_declaration(repo):
    repo.bench("init")
    repo.bench("init", "--example")

    assert list(load_config(repo.root).experiments) == ["example"]


def test_a_declaration_that_cannot_be_read_is_left_alone(repo):
    (repo.root / "bench.yaml").write_bytes(b"\xff: [")
    repo.bench("init", "--example")

    assert (repo.root / "bench.yaml").read_bytes() == b"\xff: ["
    assert not (repo.root / "benchmarks").exists()


def test_git_rules_are_appended_with_the_files_own_line_ends(repo):
    theirs = b"caf\xe9\r\n/build/\r\n*.log"
    (repo.root / ".gitignore").write_bytes(theirs)
    repo.bench("init")

    now = (repo.root / ".gitignore").read_bytes()
    assert now.startswith(theirs + b"\r\n")
    assert now.count(b"/build/") == 1
    assert now.count(b"\n") == now.count(b"\r\n")


def test_records_reach_git_where_result_files_are_otherwise_ignored(repo):
    repo.write(".gitignore", "*.csv\n*.json\n")
    repo.bench("init")
    records = ["ledger/rounds/x/1/01-a/trials.csv", "ledger/amendments/1.json", "metrics/x.json"]
    for name in [*records, "build/cache/a", "artifacts/x/1/log.txt", "public/index.html"]:
        repo.write(name, "")

    seen = repo.git("ls-files", "-o", "--exclude-standard").split()
    assert set(records) <= set(seen)
    assert not [name for name in seen if name.startswith(("build", "artifacts", "public"))]


def test_hashed_files_survive_a_checkout_that_converts_line_ends(repo, tmp_path):
    repo.write("bench.yaml", "datasets: {a: {path: my set.csv}, b: {path: tasks}}\n")
    hashed = ["my set.csv", "tasks/1/a.txt", "data/q.jsonl", "ledger/rounds/x/1/items.csv"]
    for name in [*hashed, "notes.txt"]:
        repo.write(name, "a\nb\n")
    repo.bench("init")
    repo.commit()

    repo.git("clone", "--quiet", "--config", "core.autocrlf=true", ".", tmp_path / "clone")

    cloned = files_in(tmp_path / "clone")
    assert cloned["notes.txt"] == b"a\r\nb\r\n"
    assert {cloned[name] for name in hashed} == {b"a\nb\n"}


def test_a_file_in_a_folders_place_stops_it_before_anything_is_written(tmp_path):
    (tmp_path / "ledger").write_text("accounts")

    refusal = bench(tmp_path, "init", status=2).stderr

    assert "ledger: is a file where a folder is needed" in refusal
    assert [path.name for path in tmp_path.iterdir()] == ["ledger"]


@pytest.mark.end_to_end
def test_a_subfolder_is_its_own_dvc_project_with_the_workflow_at_the_top(repo):
    folder = repo.root / "evals" / "my suite"
    folder.mkdir(parents=True)
    bench(folder, "init")

    assert not (folder / ".git").exists()
    assert dvc(folder, "root").stdout.strip() == "."
    workflow = repo.read(".github/workflows/bench-evals-my-suite.yml")
    assert 'working-directory: "evals/my suite"' in workflow
    assert 'path: "evals/my suite/public"' in workflow


@pytest.mark.end_to_end
def test_a_subfolder_of_a_dvc_project_shares_its_cache_and_remotes(repo):
    repo.write(".dvc/config", "")
    (repo.root / "evals").mkdir()
    bench(repo.root / "evals", "init")

    assert dvc(repo.root / "evals", "root").stdout.strip() == ".."
    assert repo.read(".dvc/config") == ""


def test_existing_site_settings_are_kept_beside_ours(repo):
    repo.write("mkdocs.yml", "site_name: Manual\n")
    repo.bench("init")

    assert repo.read("mkdocs.yml") == "site_name: Manual\n"
    assert 'site_name: "project benchmarks"' in repo.read("mkdocs.bench.yml")


def test_the_printed_commands_publish_the_example_with_no_warning(repo):
    printed = repo.bench("init", "--example").stdout
    for line in printed.partition("Next:\n")[2].partition("\n\n")[0].splitlines():
        program, *arguments = line.split()
        if program == "bench":
            repo.bench(*arguments)
        else:
            subprocess.run(line, shell=True, cwd=repo.root, check=True, capture_output=True)

    for subject in ([], ["example"]):
        checks = repo.json("publish-gate", *subject)["checks"]
        assert {check["outcome"] for check in checks} == {"pass", "not-applicable"}
    assert "fuzzy-matching" in repo.read("public/index.html")


def test_a_stage_that_the_pipeline_lacks_is_refused(repo):
    repo.bench("init")

    assert "is not a stage" in repo.bench("stage", "run@two words", status=2).stderr
    assert not (repo.root / "build").exists()


@pytest.mark.parametrize(
    ("setting", "told"), [("", True), ("site_dir: site/\n", True), ("site_dir: site-out\n", False)]
)
def test_a_site_that_builds_into_our_pages_is_pointed_out(repo, setting, told):
    repo.write("mkdocs.yml", f"site_name: Manual\n{setting}")
    assert ("another `site_dir`" in repo.bench("init").stdout) == told
