"""Finds and reads `bench.yaml`."""

from pathlib import Path

from benchledger.core.errors import InputError
from benchledger.core.files import read_text
from benchledger.spec.config import CONFIG_NAME, Config
from benchledger.spec.flaws import config_flaws
from benchledger.spec.yaml_file import ParseYaml, parse_yaml, validate


def find_root(start: Path) -> Path:
    """Find the nearest folder, from `start` upwards, that holds `bench.yaml`."""
    start = start.resolve()
    for folder in (start, *start.parents):
        if (folder / CONFIG_NAME).is_file():
            return folder
    remedy = "Start a project with `bench init`, or use `bench compare`, which needs none."
    raise InputError(f"There is no {CONFIG_NAME} in {start} or above.", remedy, code="no-project")


def load_config(root: Path, parse: ParseYaml = parse_yaml) -> Config:
    return parse_config(read_text(root / CONFIG_NAME, CONFIG_NAME), parse)


def parse_config(text: str, parse: ParseYaml = parse_yaml) -> Config:
    file = parse(text, CONFIG_NAME, 1)
    config = validate(Config, file)
    if problems := [file.problem(place, cause) for place, cause in config_flaws(config)]:
        raise InputError(problems, code="invalid-declaration")
    return config
