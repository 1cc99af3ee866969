"""Finds credentials that have no telltale name such as `api_key`, which `scrub.py` handles.

A name like `openai_key` or `db_pass` is judged together with its value, so that `answer_key: gold`
stays. Vendors' token formats come from detect-secrets.
"""

import re
from functools import cache
from importlib import import_module
from typing import Any

HIDDEN = "[secret]"

_NAME_PART = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_PASSWORD_WORDS = ("pass", "pw", "pwd", "passphrase", "passcode", "password", "passwd")
_KEY_WORDS = ("key", "keys", "tokens", "auth", "pat", "sas", "sig", "cookie", "session")
_KINDS_OF_PASS = ("first", "second", "last", "single", "multi", "two", "forward", "backward")
_RANDOM_VALUE = re.compile(r"(?=.*\d)(?=.*[A-Za-z])(?!.*\.[a-z]{1,7}$)[\w+/=.~:-]{12,}")
_RANDOM_RUN = re.compile(r"(?=[A-Za-z]{0,40}\d)(?=\d{0,40}[A-Za-z])[A-Za-z0-9]{8}")
_WORD = re.compile(r"[\w+/.:-]{20,}")
# A value is only looked ahead at, since it may hold a setting of its own: `--env=DB_PASS=...`.
_VALUE = r"""(?=(?P<value>(?<=")[^"]{1,500}|(?<=')[^']{1,500}|[^\s'",;&]{1,500}))"""
_SETTINGS = (
    re.compile(rf"""(?<![\w-])(?P<name>[\w-]{{1,60}})(?:=|['"]\s*:\s*)['"]?{_VALUE}"""),
    re.compile(rf"""(?<![\w-])(?P<name>\w{{1,30}}[_-][\w-]{{1,30}}):\s*['"]?{_VALUE}"""),
    re.compile(rf"""(?<!\S)--(?P<name>[\w-]{{1,60}})\s+(?!-)['"]?{_VALUE}"""),
)
_LOGINS = (
    # `docker -u 1000:1000` and `python -u FILE.py:NAME` are no logins.
    re.compile(r"""((?<!\S)(?:-u|--user)[\s=]*['"]?(?!\d+:)[^\s:'"]+(?<!\.py):)(?!\$)[^\s'"]+"""),
    re.compile(r"(://[^\s:/@]+:)(?!\$)[^\s/@]+(?=@)"),
    re.compile(r"""(authorization['"]?\s*[=:]\s*['"]?)\w+ +(?!\$)[^\s'",;]+""", re.I),
)
_DETECTORS = {
    "aws": "AWSKeyDetector",
    "discord": "DiscordBotTokenDetector",
    "github_token": "GitHubTokenDetector",
    "gitlab_token": "GitLabTokenDetector",
    "mailchimp": "MailchimpDetector",
    "openai": "OpenAIDetector",
    "pypi_token": "PypiTokenDetector",
    "sendgrid": "SendGridDetector",
    "slack": "SlackDetector",
    "square_oauth": "SquareOAuthDetector",
    "stripe": "StripeDetector",
    "telegram_token": "TelegramBotTokenDetector",
    "twilio": "TwilioKeyDetector",
}


def is_credential(name: str, value: str) -> bool:
    """Whether a setting looks like a key or a password. A reference such as `$KEY` is neither."""
    *before, last = ["", *(part.lower() for part in _NAME_PART.findall(name))]
    if last in _PASSWORD_WORDS:
        is_plain = len(value) < 4 or value.lower() in ("true", "false") or value[0] in "$["
        return not (is_plain or (before and before[-1] in _KINDS_OF_PASS))
    return last in _KEY_WORDS and bool(_RANDOM_VALUE.fullmatch(value))


def hide_credentials(value: Any, name: str = "") -> Any:
    """Replace each credential in a text, or anywhere in a JSON value, with a placeholder."""
    if isinstance(value, dict):
        return {key: hide_credentials(inner, str(key)) for key, inner in value.items()}
    if isinstance(value, list):
        # In a list of arguments, a flag is the name of the value after it.
        flags = (item if str(item).startswith("-") else name for item in (name, *value))
        return [hide_credentials(v, str(flag)) for v, flag in zip(value, flags, strict=False)]
    if isinstance(value, str | int) and is_credential(name, str(value)):
        return HIDDEN
    if not isinstance(value, str):
        return value
    if "PRIVATE KEY-----" in value:
        return HIDDEN
    for pattern in _LOGINS:
        value = pattern.sub(rf"\1{HIDDEN}", value)
    for pattern in _SETTINGS:
        for found in reversed(list(pattern.finditer(value))):
            if is_credential(found["name"], found["value"]):
                value = value[: found.start("value")] + HIDDEN + value[found.end("value") :]
    return _WORD.sub(lambda word: HIDDEN if _is_token(word[0]) else word[0], value)


def _is_token(word: str) -> bool:
    return bool(_RANDOM_RUN.search(word)) and any(rule.search(word) for rule in _token_rules())


@cache
def _token_rules() -> list[re.Pattern[str]]:
    return [
        rule
        for module, detector in _DETECTORS.items()
        for rule in getattr(import_module(f"detect_secrets.plugins.{module}"), detector).denylist
    ]
