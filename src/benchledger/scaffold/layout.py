"""`bench init`: adds a project's files to a folder, without overwriting anything."""

import json
import os
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, distribution
from pathlib import Path, PurePosixPath
from urllib.parse import urlsplit

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from benchledger.core.errors import InputError, Problem
from benchledger.core.files import TEMPORARY_SUFFIX, write_atomically
from benchledger.core.hashing import hash_bytes
from benchledger.shell.git import Repository
from benchledger.spec.config import CONFIG_NAME
from benchledger.spec.json_schema import SCHEMA_NAME, schema_text
from benchledger.spec.loading import load_config
from benchledger.trials.schemas import BUILT_IN_FOLDER

_TEMPLATES = Path(__file__).with_name("templates")
_EXAMPLE = "benchmarks/example"
_EXAMPLE_DATA = f"{_EXAMPLE}/typos.jsonl"
_IGNORED = (
    *("/artifacts/*/[0-9]*/", "/build/", "/public/", f"*{TEMPORARY_SUFFIX}"),
    # Without these, somebody's rule such as `*.csv` or `build/` would hide parts of the ledger.
    *("!/ledger/", "!/ledger/rounds/*/", "!/ledger/**/*.csv", "!/ledger/**/*.json"),
    "!/metrics/*.json",
)

# The delimiters are `<% %>` and `<< >>`, because DVC and GitHub Actions both use braces.
_JINJA = Environment(
    *("<%", "%>", "<<", ">>"),
    loader=FileSystemLoader(_TEMPLATES),
    trim_blocks=True,
    keep_trailing_newline=True,
    undefined=StrictUndefined,
)
_JINJA.filters["quoted"] = lambda text: json.dumps(text, ensure_ascii=False)


def render(name: str, /, **values: object) -> str:
    return _JINJA.get_template(f"{name}.j2").render(values)


def workflow_text(project: PurePosixPath, source: str) -> str:
    """Render the GitHub workflow. `source` is what pip should install, or empty if unknown."""
    return render("workflow.yml", project=project, source=source.replace("'", "%27"))


def source_from(direct_url: str | None) -> str:
    """Return the git address that pip installed from, if it is remote, without credentials."""
    origin = json.loads(direct_url or "{}")
    control, url = origin.get("vcs_info", {}), urlsplit(origin.get("url", ""))
    if control.get("vcs") != "git" or url.scheme not in ("https", "ssh"):
        return ""
    user = "git@" if url.scheme == "ssh" and url.username == "git" else ""
    host = url.netloc.rpartition("@")[2]
    inside = f"#subdirectory={origin['subdirectory']}" if "subdirectory" in origin else ""
    return f"git+{url.scheme}://{user}{host}{url.path}@{control['commit_id']}{inside}"


class _Changes:
    """Collects the files to write, so that they can all be checked before any is written."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.contents: dict[Path, bytes] = {}

    def read(self, name: str | Path) -> str:
        path = self.root / name
        return path.read_text("utf-8", errors="replace") if path.is_file() else ""

    def create(self, name: str | Path, text: str) -> None:
        if not os.path.lexists(self.root / name):
            self.contents[self.root / name] = text.encode()

    def create_folder(self, name: str) -> None:
        if not (self.root / name).is_dir():
            self.create(f"{name}/.gitkeep", "")

    def add_lines(self, name: str, heading: str, lines: Iterable[str]) -> None:
        """Append the lines that the file lacks, using the file's own line ends."""
        path = (self.root / name).resolve()
        old = path.read_bytes() if path.exists() else b""
        present = {line.strip() for line in self.read(name).splitlines()}
        if missing := [line for line in dict.fromkeys(lines) if line not in present]:
            end = b"\r\n" if b"\r\n" in old else b"\n"
            gap = b"" if not old else end if old.endswith(b"\n") else end * 2
            added = b"".join(line.encode() + end for line in (f"# {heading}", *missing))
            self.contents[path] = old + gap + added

    def relative(self, path: Path) -> str:
        return Path(os.path.relpath(path, self.root)).as_posix()


def lay_out(root: Path, *, with_example: bool, say: Callable[[str], None]) -> None:
    repository = Repository.around(next(f for f in (root, *root.parents) if f.exists()))
    top, changes = repository.top.resolve() if repository else root, _Changes(root)
    changes.create(CONFIG_NAME, blank := render("bench.yaml"))
    # The example may replace a bench.yaml only if nobody has edited it.
    is_blank = root / CONFIG_NAME in changes.contents or changes.read(CONFIG_NAME) == blank
    if adds_example := with_example and is_blank:
        _add_example(changes)
    changes.create(f"schemas/{SCHEMA_NAME}", schema_text())
    for schema in sorted(BUILT_IN_FOLDER.glob("*.yaml")):
        changes.create(f"schemas/{schema.name}", schema.read_text("utf-8"))
    changes.create_folder("ledger/findings")
    changes.create_folder("ledger/decisions")
    _add_git_rules(changes, repository, adds_example)
    shares_site, repro = _add_site(changes), _add_pipeline(changes, top)
    _add_workflow(changes, top)

    folders = {folder for path in changes.contents for folder in path.parents}
    if in_the_way := sorted(f for f in folders if os.path.lexists(f) and not f.is_dir()):
        cause = "is a file where a folder is needed"
        problems = [Problem(cause, changes.relative(file)) for file in in_the_way]
        remedy = "Move it, or start the project in a subfolder. Nothing was written."
        raise InputError(problems, remedy, code="file-exists")
    if repository is None:
        root.mkdir(parents=True, exist_ok=True)
        Repository.create(root)
        say("created  a git repository")
    for path, content in changes.contents.items():
        verb = "updated" if path.exists() else "created"
        write_atomically(path, content, durable=False)
        say(f"{verb:8} {changes.relative(path)}")
    if not changes.contents:
        say("Everything is in place already.")
    if with_example and not adds_example:
        say(f"kept     {CONFIG_NAME} as it is, so no example was added")
    if shares_site:
        say("\nYour MkDocs site builds into site/, and `bench site` publishes all that is there.")
        say("Give yours another `site_dir`, delete site/, and take it out of .gitignore.")
    say(render("next.txt", example=adds_example, repro=repro).rstrip())


def _add_example(changes: _Changes) -> None:
    for path in sorted(filter(Path.is_file, (_TEMPLATES / "example").iterdir())):
        changes.create(f"{_EXAMPLE}/{path.name}", path.read_text("utf-8"))
    pin = hash_bytes((_TEMPLATES / "example/typos.jsonl").read_text("utf-8").encode())
    declaration = render("example.yaml", folder=_EXAMPLE, sha256=pin)
    changes.contents[changes.root / CONFIG_NAME] = declaration.encode()


def _add_git_rules(changes: _Changes, repository: Repository | None, adds_example: bool) -> None:
    ignored, hashed = [*_IGNORED], ["ledger/rounds/**", "ledger/amendments/**", "data/**"]
    with suppress(InputError):  # The next command reports a missing or invalid bench.yaml.
        for path in (dataset.path for dataset in load_config(changes.root).datasets.values()):
            if not path.startswith("data/"):
                hashed.append(f"{path}/**" if (changes.root / path).is_dir() else path)
    if adds_example:
        ignored += ["__pycache__/", f"!/{_EXAMPLE_DATA}"]
        hashed.append(_EXAMPLE_DATA)
    changes.add_lines(".gitignore", "benchledger", ignored)
    # A pattern ends at its first space, so `?` stands in for a space.
    patterns = [f"/{path.replace(' ', '?')} -text" for path in hashed]
    changes.add_lines(".gitattributes", "benchledger hashes these byte for byte", patterns)
    # This file overrides what `git lfs track` may add later. Records that are in LFS already must
    # keep their rule, or a clone would get only pointers.
    if not (repository and repository.files_in_lfs(str(changes.root / "ledger"))):
        rules = [f"/{folder}/** !filter !diff !merge" for folder in ("rounds", "amendments")]
        changes.add_lines("ledger/.gitattributes", "Records stay in git, and out of Git LFS", rules)


def _add_site(changes: _Changes) -> bool:
    """Add the site's settings, and return whether another MkDocs site builds into `site/`."""
    theirs = changes.read("mkdocs.yml") or changes.read("mkdocs.yaml")
    is_taken = theirs and not re.search(r"^docs_dir: *site/?\s*$", theirs, re.M)
    name = "mkdocs.bench.yml" if is_taken else "mkdocs.yml"
    changes.create(name, render("mkdocs.yml", name=changes.root.name))
    if not is_taken:
        changes.create_folder("site")
    builds_elsewhere = re.search(r"^site_dir: *(?![ '\"./]*site[/'\"]*(\s|$))\S", theirs, re.M)
    return bool(is_taken and not builds_elsewhere)


def _add_pipeline(changes: _Changes, top: Path) -> str:
    """Add the DVC pipeline, and return the command that runs it."""
    root = changes.root
    if not any((f / ".dvc").is_dir() for f in (root, *root.parents) if f.is_relative_to(top)):
        # This is what `dvc init` writes, without its usage report and its `git add`.
        changes.create(".dvc/config", "[core]\n    analytics = false\n    check_update = false\n")
        changes.create(".dvc/.gitignore", "/config.local\n/tmp\n/cache\n")
        changes.create(".dvcignore", "# Files that DVC should not look at.\n")
    if (root / "dvc.yaml").exists() and "--if-stale" not in changes.read("dvc.yaml"):
        changes.create("bench-pipeline/dvc.yaml", render("dvc.yaml", up="../"))
        return "dvc repro bench-pipeline/dvc.yaml"
    changes.create("dvc.yaml", render("dvc.yaml", up=""))
    return "dvc repro"


def _add_workflow(changes: _Changes, top: Path) -> None:
    project, source = PurePosixPath(changes.root.relative_to(top).as_posix()), ""
    with suppress(PackageNotFoundError):
        source = source_from(distribution("benchledger").read_text("direct_url.json"))
    name = "-".join(["bench", *re.findall(r"\w+", str(project))])
    changes.create(top / f".github/workflows/{name}.yml", workflow_text(project, source))
