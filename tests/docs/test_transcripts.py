"""Runs the `console` blocks of a page in one shell. A line of `...` stands for any lines.

A block with a `title` is saved as that file when the reader reaches it.
"""

import re
import shlex
import shutil
import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[2]
DIVIDER = "-- next command --"


def steps_of(text):
    """Yield each command of a page, with the output that the page shows for it."""
    for kind, title, body in re.findall(
        r'^```(\w+)(?: title="(.*?)")?\n(.*?)```', text, re.S | re.M
    ):
        if title:
            yield f"printf %s {shlex.quote(body)} > {title}", ""
        elif kind == "console":
            for step in re.split(r"^\$ ", body, flags=re.M)[1:]:
                yield step.partition("\n")[::2]


def replay(page, folder, part=slice(None)):
    steps = list(steps_of((ROOT / page).read_text()[part]))
    script = "".join(f"{command} || exit 1\necho '{DIVIDER}'\n" for command, _ in steps)
    done = subprocess.run(["bash", "-c", script], cwd=folder, capture_output=True, text=True)
    assert steps and done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    for (command, shown), printed in zip(steps, done.stdout.split(DIVIDER + "\n"), strict=False):
        lines = shown.splitlines(keepends=True)
        pattern = "".join(r"(?:.*\n)*" if line == "...\n" else re.escape(line) for line in lines)
        assert re.fullmatch(pattern, printed), f"$ {command}\n{printed}"


def test_the_readme_opens_with_real_output(tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    replay("README.md", tmp_path)
    written = "".join(path.read_text() for path in tmp_path.glob("benchmarks/example/*.py"))
    (shown,) = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.S)
    assert all(line in written for line in shown.splitlines() if line.strip() != "...")


def test_the_tutorial_does_what_it_says(tmp_path):
    replay("docs/tutorial.md", tmp_path)
    assert "+71.1 points" in (tmp_path / "public/index.html").read_text()


def test_the_guide_to_functions_does_what_it_says(tmp_path):
    replay("docs/functions.md", tmp_path)


def test_the_guide_to_comparing_does_what_it_says(tmp_path):
    replay("docs/comparing.md", shutil.copytree(ROOT / "examples", tmp_path / "files"))


def test_the_guide_to_paid_systems_does_what_it_says(tmp_path):
    replay("docs/paid.md", tmp_path)


def test_the_guide_to_pull_requests_does_what_it_says(tmp_path):
    replay("docs/pull-requests.md", tmp_path)


def test_the_guide_to_publishing_does_what_it_says(tmp_path):
    folder = shutil.copytree(ROOT / "examples", tmp_path / "three files")
    withdrawing = (ROOT / "docs/publishing.md").read_text().index("## Withdraw")
    replay("docs/publishing.md", folder, slice(withdrawing))
    home = (folder / "public/index.html").read_text()
    assert "What we measure" in home and "The lookup answers" in home
    assert "correct-new.delta}{+13.8 points" in (tmp_path / "paper/numbers.tex").read_text()
    replay("docs/publishing.md", folder, slice(withdrawing, None))
    for page in ("index", "findings/lookup", "decisions/use-lookup"):
        assert "made from the wrong file" in (folder / f"public/{page}.html").read_text()


def test_the_guide_to_audits_does_what_it_says(tmp_path):
    replay("docs/auditing.md", shutil.copytree(ROOT / "examples/judged", tmp_path / "judged"))


def test_the_guide_to_classifiers_does_what_it_says(tmp_path):
    replay("docs/classifiers.md", shutil.copytree(ROOT / "examples/spam", tmp_path / "spam"))
    assert "+25.1 points" in (tmp_path / "spam/public/index.html").read_text()


def test_the_python_example_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    examples = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.S)
    names = {}
    exec("".join(examples), names)
    assert [entry.status for entry in names["project"].log()] == ["sealed"]
