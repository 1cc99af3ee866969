"""Adds pins and experiments to `bench.yaml`, and changes no other byte."""

import io
import json
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode

from benchledger.core.errors import InputError, Problem
from benchledger.core.files import read_text, write_atomically
from benchledger.spec.config import CONFIG_NAME
from benchledger.spec.experiment import Experiment
from benchledger.spec.loading import parse_config
from benchledger.spec.yaml_file import Location, parse_yaml

_PIN = "sha256"
_BYTE_ORDER_MARK = "\ufeff"


def write_pins(root: Path, pins: Mapping[str, str]) -> None:
    if pins:
        path = (root / CONFIG_NAME).resolve()
        write_atomically(path, with_pins(read_text(path, CONFIG_NAME), pins))


def with_pins(text: str, pins: Mapping[str, str]) -> str:
    """Read back, because through an anchor one edit can reach several datasets."""
    expected = parse_config(text).model_dump()
    for name, digest in pins.items():
        expected["datasets"][name][_PIN] = digest
    body = text.removeprefix(_BYTE_ORDER_MARK)
    mark = text[: len(text) - len(body)]
    with suppress(InputError, KeyError):
        for name, digest in pins.items():
            body = _with_pin(body, name, digest)
        if parse_config(body).model_dump() == expected:
            return mark + body
    raise InputError(
        [
            Problem(f"datasets.{name} needs `{_PIN}: {pin}`", CONFIG_NAME)
            for name, pin in pins.items()
        ],
        "Write that yourself: with this use of YAML anchors it cannot be done safely for you.",
        code="cannot-edit-file",
    )


def _with_pin(text: str, name: str, digest: str) -> str:
    document = YAML(typ="safe", pure=True).compose(text)
    dataset = _entries(_entries(document)["datasets"][1])[name][1]
    entries = _entries(dataset)
    if _PIN in entries:
        key, value = entries[_PIN]
        if value.start_mark.index == value.end_mark.index:
            colon = text.index(":", key.end_mark.index) + 1
            return f"{text[:colon]} {digest}{text[colon:]}"
        quote = value.style if isinstance(value, ScalarNode) and value.style in ("'", '"') else ""
        return (
            f"{text[: value.start_mark.index]}{quote}{digest}{quote}{text[value.end_mark.index :]}"
        )
    return _inserted(text, dataset, f"{_PIN}: {digest}")


def _inserted(text: str, dataset: MappingNode, entry: str) -> str:
    """After `path` where that is written out on one line, and otherwise first."""
    first = dataset.value[0][0].start_mark
    key, value = _entries(dataset).get("path", dataset.value[0])
    is_plain = key.value == "path" and key.start_mark.line == value.end_mark.line
    line_start = ("\r\n" if "\r\n" in text else "\n") + " " * first.column
    separator = ", " if dataset.flow_style else line_start
    if not is_plain:
        return text[: first.index] + entry + separator + text[first.index :]
    end = value.end_mark.index
    if not dataset.flow_style:
        end += len(text[end:].partition("\n")[0].removesuffix("\r"))
    return text[:end] + separator + entry + text[end:]


def _entries(node: Node) -> dict[str, tuple[Node, MappingNode]]:
    return {key.value: (key, value) for key, value in node.value}


_EXPERIMENTS = "experiments"
_EMPTY = re.compile(r"^(\ufeff?experiments\s*:)\s*(?:\{\s*\}|null|~)")


def with_experiment(text: str, name: str, experiment: Experiment) -> str:
    # The claims of --require are one command's wish, and no prediction.
    experiment = experiment.model_copy(update={"claims": {}})
    entry = _entry(name, experiment)
    before = parse_config(text)
    wanted = before.model_copy(update={_EXPERIMENTS: {**before.experiments, name: experiment}})
    edited = _with_entry(text, entry)
    try:
        if parse_config(edited).model_dump() == wanted.model_dump():
            return edited
    except InputError:
        pass
    raise InputError(
        Problem(f"is laid out so that {name!r} cannot be added to it safely", CONFIG_NAME),
        "\n".join([f"Add this under `{_EXPERIMENTS}`, and import again:", *entry]),
        code="cannot-edit-file",
    )


def _entry(name: str, experiment: Experiment) -> list[str]:
    fields: dict[str, Any] = experiment.model_dump(mode="json", exclude_defaults=True)
    yaml, text = YAML(typ="safe", pure=True), io.StringIO()
    yaml.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    yaml.default_flow_style = None
    yaml.dump({name: fields}, text)
    return text.getvalue().splitlines()


def _with_entry(text: str, entry: list[str]) -> str:
    newline = "\r\n" if "\r\n" in text else "\n"
    lines = re.findall(r"[^\n]*\n|[^\n]+", text)
    if lines and not lines[-1].endswith("\n"):
        lines[-1] += newline
    places = parse_yaml(text, CONFIG_NAME).lines
    if (_EXPERIMENTS,) not in places:
        return "".join(
            [*lines, f"{_EXPERIMENTS}:{newline}", *(f"  {line}{newline}" for line in entry)]
        )
    start = places[(_EXPERIMENTS,)]
    siblings = [
        line for place, line in places.items() if len(place) == 2 and place[0] == _EXPERIMENTS
    ]
    if siblings:
        indent = " " * (len(lines[siblings[0] - 1]) - len(lines[siblings[0] - 1].lstrip(" ")))
        later = [line for place, line in places.items() if len(place) == 1 and line > start]
        end = min(later, default=len(lines) + 1) - 1
        while not lines[end - 1].strip() or lines[end - 1].startswith("#"):
            end -= 1
    else:
        indent, end = "  ", start
        lines[start - 1] = _EMPTY.sub(r"\1", lines[start - 1])
    added = [newline] * bool(siblings) + [f"{indent}{line}{newline}" for line in entry]
    return "".join([*lines[:end], *added, *lines[end:]])


def with_values(text: str, values: Mapping[Location, str]) -> str:
    """YAML with the scalars at some places replaced. A place that it lacks is passed over."""
    document, edits = YAML(typ="safe", pure=True).compose(text), {}
    for location, value in values.items():
        with suppress(KeyError):
            node = document
            for key in location:
                node = _entries(node)[str(key)][1]
            is_plain = re.fullmatch(r"[A-Za-z][\w./-]*", value)
            edits[node.start_mark.index, node.end_mark.index] = (
                value if is_plain else json.dumps(value)
            )
    for (start, end), written in sorted(edits.items(), reverse=True):
        text = text[:start] + written + text[end:]
    return text
