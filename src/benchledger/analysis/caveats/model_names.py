"""Tells another model from another spelling of the same one, such as its dated name."""

import re

_PROVIDER = re.compile(r"^(?:.*/)?(?:[a-z]+[.:](?=[a-z.]+-))*")
"""As in `openai/`, `openai:` and `us.anthropic.`."""
_MOVING_TAG = re.compile(r"(?:[-:@]latest|-v\d(?::\d+)|\.gguf)$")
_SNAPSHOT = re.compile(r"[-_@:]v?(20\d\d-?\d\d-?\d\d|\d\d-\d\d(?:\d\d)?|\d{4}|0\d\d)$")


def is_same_model(declared: str, answering: str) -> bool:
    """A declaration may list several models. If both names have a date, the dates must agree."""
    name, date = _name_and_date(answering)
    candidates = map(_name_and_date, [declared, *re.split(r"\s*[,+]\s*", declared)])
    return any(own == name and len({own_date, date} - {""}) < 2 for own, own_date in candidates)


def _name_and_date(model: str) -> tuple[list[str], str]:
    name = _PROVIDER.sub("", _MOVING_TAG.sub("", model.strip().lower()))
    snapshot = _SNAPSHOT.search(name)
    words = re.findall(r"[a-z]+|\d+", name[: snapshot.start()] if snapshot else name)
    if words[-1:] == ["0"]:  # Version 4.0 is version 4.
        words.pop()
    return words, snapshot[1].replace("-", "") if snapshot else ""
