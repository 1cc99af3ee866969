"""Reads JUnit XML, which most test runners can write. Each test case is an item."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from xml.etree.ElementTree import Element, ParseError, fromstring
from xml.parsers.expat import ErrorString

from benchledger.core.errors import InputError, Problem
from benchledger.reading.harnesses._names import column_names, public_id
from benchledger.reading.harnesses._rows import DURATION, PASS_RATE, Row, sheet_of_rows
from benchledger.reading.harnesses._shapes import finite
from benchledger.trials import columns
from benchledger.trials.facts import HarnessFacts
from benchledger.trials.readers import Reader, Source
from benchledger.trials.sheet import MetricHint, Sheet

NAME = "junit"
_METRICS = {"passed": PASS_RATE, **DURATION}
_CLASS = "classname"
_ROOT = re.compile(r"\s*(?:(?:<!--.*?-->|<[?!][^>]*>|\]>)\s*)*+<testsuites?[\s/>]", re.S)
_PYTEST_ATTRIBUTES = ["name", "errors", "failures", "skipped", "tests"]
"""How pytest begins a suite, whatever the suite is called."""
_EARLIER_ATTEMPTS = ("flakyFailure", "flakyError", "rerunFailure", "rerunError")
_NOT_RUN = ("notrun", "disabled", "skipped", "suppressed")
"""What GoogleTest and CTest write as a case's `status` or `result`."""


def _read(source: Source, own_arms: bool) -> list[Sheet]:
    suites = dict(_suites(_parse(source)))
    if not suites:
        problem = Problem("holds no test cases", source.origin)
        raise InputError(problem, "Check that the tests ran.", code="no-test-cases")
    cases = [(suite, case, retries) for suite in suites for case, retries in _cases(suite)]
    properties = [_properties(case) for _, case, _ in cases]
    names = column_names((name for own in properties for name in own), [*_METRICS, _CLASS])
    labels = {name for own in properties for name, text in own.items() if _number(text) is None}
    rows = []
    for item, (_, case, retries), own in zip(_items(suites, cases), cases, properties, strict=True):
        row = _row(item, case, retries)
        row.values = {**row.values, **{names[n]: _number(own[n]) for n in own.keys() - labels}}
        row.tags = {_CLASS: case.get(_CLASS), **{names[n]: own[n] for n in own.keys() & labels}}
        rows.append(row)
    hints = {column: MetricHint(incidental=True) for n, column in names.items() if n not in labels}
    unlisted = sum(map(_unlisted, suites))
    facts = HarnessFacts(name=NAME, planned_trials=len(rows) + unlisted if unlisted else None)
    if all(row.status == columns.SKIPPED for row in rows):
        problem = Problem("holds only skipped tests", source.origin)
        raise InputError(problem, "Check that the tests ran.", code="no-test-cases")
    tags = (_CLASS, *(names[name] for name in names if name in labels))
    # The labels stay in the table for `--slice`, but are recorded only when they are asked for.
    return [replace(sheet_of_rows(source, facts, rows, _METRICS | hints, tags), tags=())]


def _parse(source: Source) -> Element:
    if "<!ENTITY" in source.head.partition("<testsuite")[0]:
        problem = Problem("declares XML entities, which no test report needs", source.origin)
        raise InputError(problem, "Give the file as the test runner wrote it.", code="invalid-xml")
    # Runners copy a test's output into the report, with control characters that XML forbids.
    text = re.sub(r"[\x00-\x08\x0b\x0c\x0e-\x1f]", "", source.text).lstrip()
    try:
        return fromstring(text)
    except ParseError as error:
        cause = f"is not valid XML: {ErrorString(error.code)}"
        remedy = "If the file is cut short, run the tests again."
        problem = Problem(cause, source.origin, error.position[0])
        raise InputError(problem, remedy, code="invalid-xml") from error


def _suites(root: Element) -> Iterator[tuple[Element, str]]:
    """Yield each suite that has cases, with its name after those of the suites around it."""
    waiting = [(root, root.get("name", "") if root.tag == "testsuite" else "")]
    for suite, path in waiting:
        if suite.find("testcase") is not None:
            yield suite, path
        inner = (each for each in suite if each.tag in ("testsuite", "testsuites"))
        waiting += [(e, "::".join(filter(None, [path, e.get("name")]))) for e in inner]


def _is_pytest(suite: Element) -> bool:
    return suite.get("name") == "pytest" or list(suite.attrib)[:5] == _PYTEST_ATTRIBUTES


def _cases(suite: Element) -> Iterator[tuple[Element, int]]:
    """Yield each trial with its number of retries. A test that is listed twice ran twice.

    pytest is the exception. It lists each failed attempt before a rerun as an empty case, which
    looks like a pass, and lists a failed test again if its teardown fails too.
    """
    cases = suite.findall("testcase")
    if not _is_pytest(suite):
        yield from ((case, sum(each.tag in _EARLIER_ATTEMPTS for each in case)) for case in cases)
        return
    by_name = defaultdict(list)
    for case in cases:
        by_name[_name(case)].append(case)
    for listed in by_name.values():
        failed = (n for n, case in enumerate(listed) if case.find("failure") is not None)
        last = next(failed, len(listed) - 1)
        yield listed[last], last


def _unlisted(suite: Element) -> int:
    """How many tests a suite counts but does not list. pytest's count includes subtests."""
    stated = 0 if _is_pytest(suite) else int(_number(suite.get("tests")) or 0)
    return max(0, stated - len(suite.findall(".//testcase")))


def _name(case: Element) -> str:
    return "::".join(dict.fromkeys(filter(None, (case.get(_CLASS), case.get("name")))))


def _items(suites: dict[Element, str], cases: list[tuple[Element, Element, int]]) -> list[str]:
    """Name each case. Where two suites use one name, the suite's name tells them apart."""
    # Playwright gives each project's suites the same names, and the project as the `hostname`.
    keys = [(_name(case), suites[suite], suite.get("hostname")) for suite, case, _ in cases]
    places = defaultdict(set)
    for name, *place in keys:
        places[name].add(tuple(place))
    items = []
    for name, *place in keys:
        differs = (len(set(values)) > 1 for values in zip(*places[name], strict=True))
        prefix = [part for part, shown in zip(place, differs, strict=True) if shown]
        items.append(public_id("::".join(filter(None, [*prefix, name]))))
    return items


def _row(item: str, case: Element, retries: int) -> Row:
    """Only an error's type is kept as the reason, since its message can quote the test's data."""
    skip, error = case.find("skipped"), case.find("error")
    is_expected_failure = skip is not None and skip.get("type") in ("pytest.xfail", "XFAIL")
    values = {"passed": 0.0, "duration": _number(case.get("time"))}
    row = Row(item, values, retries=retries or None)
    if is_expected_failure or case.find("failure") is not None:
        return row
    if error is not None:
        reason = error.get("type") or "error"
        return replace(row, values={"passed": 0.0}, status=columns.ERROR, reason=reason)
    if skip is not None or case.get("status") in _NOT_RUN or case.get("result") in _NOT_RUN:
        message = None if skip is None else skip.get("message")
        return Row(item, {}, columns.SKIPPED, message or "skipped")
    return replace(row, values=values | {"passed": 1.0})


def _properties(case: Element) -> dict[str, str]:
    """What the test recorded about itself, as with pytest's `record_property`."""
    listed = case.iterfind("properties/property[@name]")
    found = {each.attrib["name"]: (each.get("value") or each.text or "").strip() for each in listed}
    return {name: text for name, text in found.items() if text not in ("", "None")}


def _number(text: str | None) -> float | None:
    """Surefire writes a time of over 1,000 seconds with a comma."""
    text = text or ""
    if text in ("True", "False", "true", "false"):
        return float(text.lower() == "true")
    with suppress(ValueError):
        return finite(float(text.replace(",", "") if "." in text else text))
    return None


READER = Reader(NAME, lambda source: _ROOT.match(source.head) is not None, _read)
