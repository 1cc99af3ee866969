"""Writes a file and reads it back as a sheet or as trials."""

import io

import pytest

from benchledger.core.errors import InputError
from benchledger.reading import mapping, read
from benchledger.spec.read import Read
from benchledger.trials.columns import LINE
from benchledger.trials.table import to_trials

GO_OUTPUT = "goos: linux\ngoarch: amd64\npkg: café\nBenchmarkA-2 \t 100\t 5.5 ns/op\t 0 B/op\n"
DOCUMENT_OF = {
    "harbor": {
        "task_name": "café",
        "trial_name": "café__1",
        "agent_info": {"name": "coder", "version": "1.0"},
        "verifier_result": {"rewards": {"reward": 1}},
    },
    "inspect": {
        "version": 2,
        "eval": {"task": "sums", "model": "small"},
        "samples": [{"id": "café", "epoch": 1, "scores": {"match": {"value": "C"}}}],
    },
    "lm-eval": {"doc_id": 0, "resps": [], "filtered_resps": [], "metrics": ["acc"], "acc": 1},
    "promptfoo": {"promptIdx": 0, "testIdx": 0, "provider": {"id": "café"}, "success": True},
    "hyperfine": {"results": [{"command": "café", "mean": 1, "times": [1], "exit_codes": [0]}]},
    "pytest-benchmark": {
        "machine_info": {},
        "benchmarks": [{"fullname": "café", "stats": {"rounds": 1, "data": [1]}}],
    },
    "google-benchmark": {
        "context": {},
        "benchmarks": [{"name": "café", "real_time": 1, "cpu_time": 1, "time_unit": "us"}],
    },
}
"""The least that each harness's reader accepts."""


def written(folder, content, name="results"):
    path = folder / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def sheet_from(folder, content, name="results"):
    [sheet] = read(written(folder, content, name))
    return sheet


def read_memory(table, origin):
    return mapping.read_table(table, origin, Read())


def cells_from(folder, content, name="results"):
    return sheet_from(folder, content, name).rows.drop(LINE).to_dicts()


def trials_from(folder, content, *, bounds=None, tags=()):
    return to_trials(sheet_from(folder, content), item="item", metrics={"score": bounds}, tags=tags)


def refusal(folder, content, **options):
    with pytest.raises(InputError) as raised:
        trials_from(folder, content, **options)
    return str(raised.value).replace(f"{folder}/", "")


def workbook(formats=None, **worksheets):
    """The bytes of an xlsx file. `formats` gives number formats by cell, on every worksheet."""
    import openpyxl

    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in worksheets.items():
        worksheet = book.create_sheet(title)
        for row in rows:
            worksheet.append(row)
        for cell, number_format in (formats or {}).items():
            worksheet[cell].number_format = number_format
    book.save(stream := io.BytesIO())
    return stream.getvalue()


def parquet(frame):
    frame.write_parquet(stream := io.BytesIO())
    return stream.getvalue()


def own_trials(sheet):
    """A harness's sheet as trials, with the metrics and tags that it declares."""
    metrics = {name: hint.range for name, hint in sheet.metrics.items()}
    return to_trials(sheet, item="item", metrics=metrics, tags=sheet.tags)


def recorded_text(sheet):
    """Everything of a sheet that can reach the ledger."""
    return f"{sheet.arm} {own_trials(sheet).write_csv()} {sheet.facts.model_dump_json()}"
