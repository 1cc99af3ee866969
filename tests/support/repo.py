"""A throwaway git repository."""

import subprocess
from textwrap import dedent

from tests.support.cli import bench, bench_json


class Repo:
    def __init__(self, root):
        self.root = root
        root.mkdir(parents=True, exist_ok=True)
        if not (root / ".git").exists():
            self.git("init", "--quiet", "--initial-branch=main", "--template=")

    def git(self, *arguments):
        done = subprocess.run(
            ["git", *map(str, arguments)], cwd=self.root, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def write(self, name, text):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(dedent(text).lstrip("\n"))
        return path

    def read(self, name):
        return (self.root / name).read_text()

    def append(self, name, text):
        self.write(name, self.read(name) + text)

    def edit(self, name, old, new):
        text = self.read(name)
        assert old in text, f"{old!r} is not in {name}"
        (self.root / name).write_text(text.replace(old, new))

    def commit(self, message="Work"):
        self.git("add", "--all")
        self.git("commit", "--quiet", "--allow-empty", "-m", message)

    def decision(self, slug, header, prose=""):
        text = f"---\ntitle: Choice\ndate: 2026-12-25\n{header}\n---\n{prose}\n"
        self.write(f"ledger/decisions/{slug}.md", text)

    def bench(self, *arguments, status=0):
        return bench(self.root, *arguments, status=status)

    def json(self, *arguments, status=0):
        return bench_json(self.root, *arguments, status=status)
