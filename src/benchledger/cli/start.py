"""The entry point of the `bench` executable."""

from benchledger.cli.main import main


def start(name: str | None = None) -> None:
    main(prog_name=name)
