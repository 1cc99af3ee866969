"""Removes secrets, endpoints and local paths from text that will be stored permanently."""

import re
from typing import Any

from benchledger.core.credentials import hide_credentials
from benchledger.core.hashing import hash_json

MAX_REASON_LENGTH = 200

_SECRET_NAME = r"(?:api[_-]?key|access[_-]?key|secret|token|passw(?:or)?d|credential|authorization)"
_SECRET_KEY = re.compile(rf"{_SECRET_NAME}(?:[_-]?(?:key|id))?$", re.I)
_MODEL_TOKEN = re.compile(r"(?:^|_)(?:bos|eos|eot|pad|prefix|stop|end)_token(?:_id)?$")
_VERSION = re.compile(r"\d+(?:\.\d+){1,3}(?:[.+-][\w.+-]{1,40})?")
_ESCAPE_SEQUENCE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_REPLACEMENTS = [
    (re.compile(r"\b[a-z][a-z0-9+.-]{1,15}://[^\s'\"<>)]+", re.I), "[url]"),
    (re.compile(r"\bbearer\s+[\w.~+/=-]{8,}", re.I), "[secret]"),
    (re.compile(rf"({_SECRET_NAME}['\"]?\s*[=:]\s*['\"]?)(?!\$)[^\s'\",;]+", re.I), r"\1[secret]"),
    (re.compile(rf"(--[\w-]{{0,30}}{_SECRET_NAME}\s+)(?![$-])\S+", re.I), r"\1[secret]"),
    (re.compile(r"\b(?:sk|pk|gsk|hf|gh[pousr]|github_pat|xox[a-z])[-_][\w-]{12,}"), "[secret]"),
    (re.compile(r"\b(?:AKIA[0-9A-Z]{16}|AIza[\w-]{30,}|eyJ[\w-]{10,}\.[\w.-]{10,})"), "[secret]"),
    (re.compile(r"\b[\w.+-]{1,64}@[a-z][\w-]*(?:\.[\w-]+)*\.[a-z]{2,}\b", re.I), "[address]"),
    (re.compile(r"\b(?:\d{1,3}(?:\.\d{1,3}){3}(?::\d+)?|localhost:\d+)\b"), "[host]"),
    (re.compile(r"\b(?:[a-z][\w-]*\.){2,}[a-z]{2,}:\d{2,5}\b", re.I), "[host]"),
    (re.compile(r"(\bhost=['\"]?)[\w.-]+", re.I), r"\1[host]"),
    (re.compile(r"(?:\b[A-Za-z]:[\\/]|\\\\\w)[^\s'\"]+"), "[path]"),
    (re.compile(r"(?<![\w.\]/})*])~?/(?!dev/null\b)[\w.@+-]+/[^\s'\":,;)]*"), "[path]"),
]


def scrub(text: str) -> str:
    """Replace whatever looks like a secret, an endpoint or an absolute path."""
    for pattern, replacement in _REPLACEMENTS:
        text = pattern.sub(replacement, text)
    return text


def scrub_reason(text: str) -> str:
    """Scrub a text, which may be a whole traceback, and shorten it to one line."""
    plain = _ESCAPE_SEQUENCE.sub("", text[: 10 * MAX_REASON_LENGTH])
    line = " ".join("".join(c if c.isprintable() else " " for c in plain).split())
    line = scrub(hide_credentials(line))
    return line if len(line) <= MAX_REASON_LENGTH else line[: MAX_REASON_LENGTH - 3] + "..."


def scrub_value(text: str) -> str:
    """Scrub a value but keep a version such as 0.4.9.1, which looks like a network address."""
    return text if _VERSION.fullmatch(text) else scrub_reason(text)


def is_secret_name(key: str) -> bool:
    """Return whether a key such as `api_key` names a secret. A model's `eos_token` does not."""
    return bool(_SECRET_KEY.search(key)) and not _MODEL_TOKEN.search(key)


def scrub_json(value: Any, key: str = "") -> Any:
    """Scrub every string of a JSON value. A string under a key such as `api_key` is removed."""
    if isinstance(value, dict):
        return {name: scrub_json(inner, str(name)) for name, inner in value.items()}
    if isinstance(value, list | tuple):
        return [scrub_json(inner, key) for inner in value]
    if isinstance(value, str):
        return "[secret]" if _SECRET_KEY.search(key) else scrub(value)
    return value


def public_json(value: Any, key: str = "") -> Any:
    """Scrub a JSON value so that two values which differed still differ."""
    if isinstance(value, dict):
        return {name: public_json(inner, name) for name, inner in value.items()}
    if isinstance(value, list):
        return [public_json(inner, key) for inner in value]
    return still_distinct(value, scrub_json(value, key)) if isinstance(value, str) else value


def still_distinct(original: str, scrubbed: str) -> str:
    """Add a hash so that a change to a scrubbed path or address shows. Secrets get no hash."""
    if scrubbed == original or "[secret]" in scrubbed:
        return scrubbed
    return f"{scrubbed} #{hash_json(original)[:6]}"
