"""Writes the references from the code: `make docs`. A test fails when one is stale."""

import inspect
import json
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

import click

from benchledger import Project, compare
from benchledger.cli.main import main
from benchledger.core.record import Record
from benchledger.gate.rulebook import RULES
from benchledger.spec.config import Config, CustomRule, Dataset, GateSettings, Split
from benchledger.spec.experiment import Arm, Experiment, StateProbe
from benchledger.spec.json_schema import SCHEMA_NAME, documented_keys, schema_text
from benchledger.spec.metric import Bounds, Claim, ContractLine, Metric
from benchledger.spec.read import Read

ROOT = Path(__file__).parents[1]
MARK = "<!-- The rest of this page is generated: make docs -->"

KEYS: dict[str, type[Record]] = {
    "Top level": Config,
    "`datasets.NAME`": Dataset,
    "`datasets.NAME.splits.NAME`": Split,
    "`experiments.NAME`": Experiment,
    "`arms.NAME`": Arm,
    "`read`": Read,
    "`state`": StateProbe,
    "`metrics.NAME`": Metric,
    "`metrics.NAME.guard`": Bounds,
    "`claims.NAME`": Claim,
    "A line of `contract`": ContractLine,
    "`gate`": GateSettings,
    "`gate.custom.ID`": CustomRule,
}


def command_reference(
    group: click.Group = main, parent: click.Context | None = None
) -> Iterator[str]:
    parent = parent or click.Context(
        group, info_name="bench", terminal_width=96, **main.context_settings
    )
    for name in group.list_commands(parent):
        command = group.commands[name]
        context = click.Context(command, parent, name)
        if isinstance(command, click.Group):
            yield from command_reference(command, context)
        elif not command.hidden:
            yield f"## {context.command_path}\n\n```text\n{command.get_help(context)}\n```"


def key_reference() -> Iterator[str]:
    for heading, model in KEYS.items():
        meanings = documented_keys(model)
        rows = (
            f"| `{key}` | {_default(model, name)} | {meanings[key]} |"
            for name, field in model.model_fields.items()
            for key in [field.alias or name]
        )
        yield "\n".join(
            [f"## {heading}\n", "| Key | Default | Meaning |", "| --- | --- | --- |", *rows]
        )


def rule_reference() -> Iterator[str]:
    for group, rules in groupby(RULES.values(), lambda rule: rule.group):
        yield f"## {group}"
        for rule in rules:
            waiver = "" if rule.waivable else f" {rule.on_waiving}"
            yield f"### {rule.id}\n\n{rule.summary}{waiver}"
            yield f"- **Why:** {rule.why}\n- **Remedy:** {rule.remedy}"


def python_reference() -> Iterator[str]:
    methods = inspect.getmembers(Project, inspect.isroutine)
    public = {f"Project.{name}": method for name, method in methods if not name.startswith("_")}
    yield "## Reference"
    for name, function in {"compare": compare, **public}.items():
        parameters = inspect.signature(function).parameters.values()
        bare = [
            p.replace(annotation=p.empty, default=_shown(p.default))
            for p in parameters
            if p.name != "self"
        ]
        yield f"### {name}\n\n`{name}{inspect.Signature(bare)}`\n\n{inspect.getdoc(function)}"


def generated() -> dict[Path, str]:
    pages = {
        "commands.md": command_reference(),
        "bench-yaml.md": key_reference(),
        "rules.md": rule_reference(),
        "python.md": python_reference(),
    }
    files = {ROOT / "schemas" / SCHEMA_NAME: schema_text()}
    for name, blocks in pages.items():
        path = ROOT / "docs" / name
        written = path.read_text("utf-8").partition(MARK)[0]
        files[path] = written + "\n\n".join([MARK, *blocks]) + "\n"
    return files


class _Name(str):
    __repr__ = str.__str__


def _shown(default: object) -> object:
    return _Name(default.__name__) if inspect.isroutine(default) else default


def _default(model: type[Record], key: str) -> str:
    field = model.model_fields[key]
    if field.is_required():
        return "required"
    is_blank = field.default in (None, (), {}) or isinstance(field.default, Record)
    return "" if is_blank else f"`{json.dumps(field.default).replace(chr(34), '')}`"


if __name__ == "__main__":
    for path, text in generated().items():
        path.write_text(text, "utf-8", newline="\n")
