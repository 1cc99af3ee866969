"""The commands that set up a project, a shell or an editor."""

from typing import Any

import click

from benchledger.cli.shared import Task, flag, name_argument, option, print_report, project

task = Task("Set up a project")


@task.command()
@flag("--example", "Add a small experiment that is ready to run.")
def init(example: bool) -> None:
    """Start a project in this folder.

    It writes bench.yaml, the schemas, the DVC pipeline, the site's settings and a GitHub Actions
    workflow, and starts a git repository if there is none. It overwrites nothing, so it is safe
    to run again.
    """
    from benchledger.api.project import Project

    messages: list[str] = []
    root = Project.init(example=example, say=messages.append).root
    print_report({"root": root, "messages": messages}, messages)


@task.command(cls=click.Command, hidden=True)
@click.argument("name")
def stage(name: str) -> None:
    """Mark a stage of dvc.yaml as done."""
    project().stage(name)


@task.command()
@name_argument("dataset", "dataset", required=False)
@option("--accept", "SHA256", "Change the dataset's pin to this hash.")
@flag("--if-needed", "Fetch an absent dataset only if a stale experiment needs it.")
def pin(**options: Any) -> None:
    """Fetch datasets, check their hashes, and write any missing hash."""
    pins = project().pin(**options)
    print_report({"datasets": pins}, [*map(str, pins)] or ["bench.yaml declares no dataset."])


@task.command(cls=click.Command)
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
def completion(shell: str) -> None:
    """Print the script that completes commands and names in a shell.

    \b
      eval "$(bench completion bash)"    # in ~/.bashrc; likewise for zsh
      bench completion fish | source     # in config.fish
    """
    from click.shell_completion import shell_complete

    root = click.get_current_context().find_root()
    name = root.info_name or "bench"
    shell_complete(root.command, {}, name, f"_{name.upper()}_COMPLETE", f"{shell}_source")


@task.command(cls=click.Command)
def schema() -> None:
    """Print the JSON Schema of bench.yaml.

    `bench init` saves it as schemas/bench.schema.json. Save it there again after an upgrade.
    """
    from benchledger.spec.json_schema import schema_text

    click.echo(schema_text(), nl=False)
