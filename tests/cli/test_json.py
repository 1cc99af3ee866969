"""Under `--json`, a command prints one JSON document, also when it fails."""

import json

import click
import pytest

from benchledger.cli.main import main
from tests.support.cli import bench
from tests.support.lab import Lab


def commands(group, path=()):
    for name, command in group.commands.items():
        if isinstance(command, click.Group):
            yield from commands(command, (*path, name))
        else:
            yield (*path, name), command


# `stage` prints nothing, and the other two print a file.
REPORTING = {p: c for p, c in commands(main) if p[0] not in ("stage", "completion", "schema")}


def required_arguments(command, value):
    for parameter in command.params:
        if parameter.required:
            yield from (
                (parameter.opts[0], value) if isinstance(parameter, click.Option) else [value]
            )


@pytest.mark.parametrize("path", REPORTING, ids=" ".join)
def test_every_command_that_reports_gives_its_errors_as_json(tmp_path, path):
    usage = bench(tmp_path, *path, "--no-such-option", "--json", status=2)
    assert json.loads(usage.stdout)["error"]["code"] == "usage"

    for name in ("bench.yaml", "schemas", "ledger"):
        (tmp_path / name).write_text("[")
    arguments = [*required_arguments(REPORTING[path], "bench.yaml")]
    if path[-1] in ("explain", "run", "withdraw", "remove", "cite"):
        arguments.append("unknown")
    failed = bench(tmp_path, *path, *arguments, "--json", status=None)
    error = json.loads(failed.stdout)["error"]
    assert failed.exit_code and error["code"] != "usage" and error["message"] in failed.stderr


def test_an_error_has_its_fields_on_stdout_only_under_json(repo):
    Lab(repo).declare()
    error = repo.json("show", "trail", status=2)["error"]
    assert (error["code"], error["fields"]) == ("no-such-round", {"name": "trail"})
    assert repo.bench("show", "trail", status=2).stdout == ""


def test_commands_that_write_say_what_they_wrote(repo):
    lab = Lab(repo).declare(slices=["kind"])
    name = lab.honest_run()
    shown = repo.json("show", name)
    (note,) = (each for each in shown["note_details"] if each["code"] == "tag-without-values")
    assert note["fields"] == {"tag": "kind"} and note["message"] in shown["notes"]
    assert repo.json("run", "--if-stale") == {"experiments": {"trial": None}}
    exported = repo.json("export", name, "--to", "table.md")
    assert exported["path"] == "table.md" and (repo.root / "table.md").is_file()
    assert repo.json("new", "finding", "f", "--from", name) == {"path": "ledger/findings/f.md"}
    assert repo.json("cite") == {"moved": []}
    withdrawn = repo.json("withdraw", name, "--reason", "A mistake.")
    assert (withdrawn["rounds"], list(withdrawn["findings"])) == ([name], ["f"])
    assert (repo.root / withdrawn["path"]).is_file()
