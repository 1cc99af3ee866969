"""The project's modules that a function's file imports."""

import pytest

from benchledger.plans.named_files import imported_files

FILES = {
    "evals/sibling.py": "import util",
    "evals/unused.py": "",
    "util.py": "import sibling, json, numpy",
    "src/app/__init__.py": "",
    "src/app/agent.py": "def run():\n    from . import tools\n    from .deep.down import name",
    "src/app/tools.py": "syntax error!",
    "src/app/deep/down.py": "",
    "src/app/json.py": "",
    "prompts/short.py": "",
    "prompts/long.py": "",
}


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("import json, os.path, openai", ""),
        ("from sibling import name", "evals/sibling util"),
        ("import app.agent", "src/app/__init__ src/app/agent src/app/tools src/app/deep/down"),
        ("from prompts import short", "prompts/short"),
        ("importlib.import_module('prompts.long')", "prompts/long"),
        ("import_module(f'prompts.{name}')", "prompts/long prompts/short"),
    ],
)
def test_imports_are_followed_and_other_files_left_out(tmp_path, source, expected):
    files = FILES | {"evals/main.py": source}
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    found = imported_files(tmp_path, "evals/main.py", files)
    assert found == sorted(f"{name}.py" for name in ("evals/main", *expected.split()))
