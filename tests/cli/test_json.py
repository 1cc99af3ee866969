"""Under `--json`, a command prints one JSON document, also when it fails."""

import click
import pytest

from benchledger.cli.main import main
from tests.support.lab import Lab

# These set things up or print a script, and have nothing to report.
SILENT = {"init", "stage", "completion", "schema", "export"}


def commands(group):
    for command in group.commands.values():
        yield from commands(command) if isinstance(command, click.Group) else [command]


def test_every_command_that_reports_takes_json():
    lacking = {c.name for c in commands(main) if not any("--json" in p.opts for p in c.params)}
    assert lacking <= SILENT


@pytest.mark.parametrize(
    ("arguments", "code", "fields"),
    [
        (["show", "trail"], "no-such-round", {"name": "trail"}),
        (["withdraw", "--unknown-option"], "usage", {}),
    ],
)
def test_an_error_has_its_code_on_stdout(repo, arguments, code, fields):
    Lab(repo).declare()
    error = repo.json(*arguments, status=2)["error"]
    assert (error["code"], error["fields"]) == (code, fields)
    assert repo.bench(*arguments, status=2).stdout == ""


def test_commands_that_write_say_what_they_wrote(repo):
    lab = Lab(repo).declare(slices=["kind"])
    name = lab.honest_run()
    shown = repo.json("show", name)
    (note,) = (each for each in shown["note_details"] if each["code"] == "tag-without-values")
    assert note["fields"] == {"tag": "kind"} and note["message"] in shown["notes"]
    assert repo.json("new", "finding", "f", "--from", name) == {"path": "ledger/findings/f.md"}
    assert repo.json("cite") == {"moved": []}
    withdrawn = repo.json("withdraw", name, "--reason", "A mistake.")
    assert (withdrawn["rounds"], list(withdrawn["findings"])) == ([name], ["f"])
    assert (repo.root / withdrawn["path"]).is_file()
