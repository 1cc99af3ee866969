"""Edits YAML files in place, without changing any byte outside the edit."""

import io
import json
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from benchledger.core.errors import InputError, Problem
from benchledger.core.files import read_text, write_atomically
from benchledger.spec.config import CONFIG_NAME
from benchledger.spec.experiment import Experiment
from benchledger.spec.loading import parse_config
from benchledger.spec.yaml_file import Location, parse_yaml

_NO_EXPERIMENTS = re.compile(r"^(\ufeff?experiments\s*:)\s*(?:\{\s*\}|null|~)")


def write_pins(root: Path, pins: Mapping[str, str]) -> None:
    if pins:
        path = (root / CONFIG_NAME).resolve()
        write_atomically(path, with_pins(read_text(path, CONFIG_NAME), pins))


def with_pins(text: str, pins: Mapping[str, str]) -> str:
    """Set datasets' hashes. Check the result, since a YAML anchor could spread an edit."""
    expected, body = parse_config(text).model_dump(), text.removeprefix("\ufeff")
    with suppress(InputError, KeyError):
        for name, digest in pins.items():
            expected["datasets"][name]["sha256"] = digest
            body = _with_pin(body, name, digest)
        if parse_config(body).model_dump() == expected:
            return "\ufeff" + body if text.startswith("\ufeff") else body
    causes = (f"datasets.{name} needs `sha256: {pin}`" for name, pin in pins.items())
    remedy = "Write that yourself. The file's YAML anchors make an automatic edit unsafe."
    raise InputError([Problem(c, CONFIG_NAME) for c in causes], remedy, code="cannot-edit-file")


def _with_pin(text: str, name: str, digest: str) -> str:
    dataset = _node_at(text, ("datasets", name))
    entries = {key.value: (key, value) for key, value in dataset.value}
    if "sha256" in entries:
        key, value = entries["sha256"]
        start, end = value.start_mark.index, value.end_mark.index
        if start == end:
            colon = text.index(":", key.end_mark.index) + 1
            return f"{text[:colon]} {digest}{text[colon:]}"
        quote = value.style if value.style in ("'", '"') else ""
        return f"{text[:start]}{quote}{digest}{quote}{text[end:]}"
    # A new pin goes after `path` if that is on one line, and otherwise first.
    first, entry = dataset.value[0][0].start_mark, f"sha256: {digest}"
    separator = ", " if dataset.flow_style else _newline(text) + " " * first.column
    key, value = entries.get("path", dataset.value[0])
    if key.value != "path" or key.start_mark.line != value.end_mark.line:
        return text[: first.index] + entry + separator + text[first.index :]
    end = value.end_mark.index
    if not dataset.flow_style:
        end += len(text[end:].partition("\n")[0].removesuffix("\r"))
    return text[:end] + separator + entry + text[end:]


def with_experiment(text: str, name: str, experiment: Experiment) -> str:
    """Add an experiment to the text of `bench.yaml`, and check that it reads back the same."""
    experiment = experiment.replace(claims={})  # Those of `--require` are not predictions.
    yaml, stream = YAML(typ="safe", pure=True), io.StringIO()
    yaml.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    yaml.default_flow_style = None
    yaml.dump({name: experiment.stated_keys()}, stream)
    entry, before = stream.getvalue().splitlines(), parse_config(text)
    wanted = before.replace(experiments={**before.experiments, name: experiment})
    with suppress(InputError):
        if parse_config(edited := _with_entry(text, entry)).model_dump() == wanted.model_dump():
            return edited
    problem = Problem(f"is laid out so that {name!r} cannot be added to it safely", CONFIG_NAME)
    remedy = "\n".join(["Add this under `experiments`, and import again:", *entry])
    raise InputError(problem, remedy, code="cannot-edit-file")


def _with_entry(text: str, entry: list[str]) -> str:
    newline, places = _newline(text), parse_yaml(text, CONFIG_NAME).lines
    lines = re.findall(r"[^\n]*\n", text + newline if text and text[-1] != "\n" else text)
    if ("experiments",) not in places:
        lines.append(f"experiments:{newline}")
    start = end = places.get(("experiments",), len(lines))
    indent, gap = "  ", ""
    if siblings := [n for at, n in places.items() if len(at) == 2 and at[0] == "experiments"]:
        first = lines[siblings[0] - 1]
        indent, gap = first.removesuffix(first.lstrip(" ")), newline
        later = [n for at, n in places.items() if len(at) == 1 and n > start]
        end = min(later, default=len(lines) + 1) - 1
        while not lines[end - 1].strip() or lines[end - 1].startswith("#"):
            end -= 1
    else:
        lines[start - 1] = _NO_EXPERIMENTS.sub(r"\1", lines[start - 1])
    return "".join([*lines[:end], gap, *(indent + each + newline for each in entry), *lines[end:]])


def with_values(text: str, values: Mapping[Location, str]) -> str:
    """Replace the scalars at some locations. A location that the text lacks is skipped."""
    edits = {}
    for location, value in values.items():
        with suppress(KeyError):
            node = _node_at(text, location)
            written = value if re.fullmatch(r"[A-Za-z][\w./-]*", value) else json.dumps(value)
            edits[node.start_mark.index, node.end_mark.index] = written
    for (start, end), written in sorted(edits.items(), reverse=True):
        text = text[:start] + written + text[end:]
    return text


def _node_at(text: str, location: Location) -> Any:
    node = YAML(typ="safe", pure=True).compose(text)
    for name in location:
        node = {key.value: value for key, value in node.value}[str(name)]
    return node


def _newline(text: str) -> str:
    return "\r\n" if "\r\n" in text else "\n"
