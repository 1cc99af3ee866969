"""Lays a project out in a folder, beside whatever is already there."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, distribution
from pathlib import Path, PurePosixPath
from urllib.parse import urlsplit

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from benchledger.core.errors import InputError
from benchledger.core.files import TEMPORARY_SUFFIX
from benchledger.core.hashing import hash_bytes
from benchledger.scaffold.changes import Changes
from benchledger.shell.git import Repository
from benchledger.spec.config import CONFIG_NAME
from benchledger.spec.json_schema import SCHEMA_NAME, schema_text
from benchledger.spec.loading import load_config
from benchledger.trials.schemas import BUILT_IN_FOLDER

TEMPLATES = Path(__file__).with_name("templates")

# DVC and GitHub Actions both have a use for braces.
_JINJA = Environment(
    loader=FileSystemLoader(TEMPLATES),
    variable_start_string="<<",
    variable_end_string=">>",
    block_start_string="<%",
    block_end_string="%>",
    trim_blocks=True,
    keep_trailing_newline=True,
    undefined=StrictUndefined,
)
_JINJA.filters["quoted"] = lambda text: json.dumps(text, ensure_ascii=False)


def render(name: str, /, **values: object) -> str:
    return _JINJA.get_template(f"{name}.j2").render(values)


FOLDER = "benchmarks/example"
DATASET = f"{FOLDER}/typos.jsonl"


def add_example(changes: Changes, placeholder: str) -> None:
    """`placeholder` is the `bench.yaml` of a plain `bench init`, which the example may replace."""
    sources = sorted(path for path in (TEMPLATES / "example").iterdir() if path.is_file())
    files = {f"{FOLDER}/{path.name}": path.read_text("utf-8") for path in sources}
    for name, text in files.items():
        changes.create(name, text)
    pin = hash_bytes(files[DATASET].encode())
    declaration = render("example.yaml", folder=FOLDER, sha256=pin)
    changes.create(CONFIG_NAME, declaration, placeholder=placeholder)


def workflow_name(project: PurePosixPath) -> str:
    """From the repository's top. `project` is the project's folder, from there too."""
    words = ["bench", *re.findall(r"\w+", str(project))]
    return f".github/workflows/{'-'.join(words)}.yml"


def workflow_text(project: PurePosixPath, source: str) -> str:
    """`source` is what pip should install, or empty when only the team can say."""
    return render("workflow.yml", project=project, source=source.replace("'", "%27"))


def installed_source() -> str:
    try:
        return source_from(distribution("benchledger").read_text("direct_url.json"))
    except PackageNotFoundError:
        return ""


def source_from(direct_url: str | None) -> str:
    """The commit that pip installed, if another machine could fetch it. Never a credential."""
    origin = json.loads(direct_url or "{}")
    control = origin.get("vcs_info", {})
    url = urlsplit(origin.get("url", ""))
    if control.get("vcs") != "git" or url.scheme not in ("https", "ssh"):
        return ""
    user = "git@" if url.scheme == "ssh" and url.username == "git" else ""
    host = url.netloc.rpartition("@")[2]
    inside = f"#subdirectory={origin['subdirectory']}" if "subdirectory" in origin else ""
    return f"git+{url.scheme}://{user}{host}{url.path}@{control['commit_id']}{inside}"


_IGNORED = ("/artifacts/*/[0-9]*/", "/build/", "/public/", f"*{TEMPORARY_SUFFIX}")
# A rule such as `*.csv`, here or in someone's own settings, would commit half of each round,
# and `build/` none of an experiment with that name.
_NEVER_IGNORED = (
    "!/ledger/",
    "!/ledger/rounds/*/",
    "!/ledger/**/*.csv",
    "!/ledger/**/*.json",
    "!/metrics/*.json",
)
_HASHED = ("ledger/rounds/**", "ledger/amendments/**", "data/**")


def lay_out(root: Path, *, with_example: bool, say: Callable[[str], None]) -> None:
    repository = Repository.around(next(f for f in (root, *root.parents) if f.exists()))
    top = repository.top.resolve() if repository else root
    changes = Changes(root)
    adds_example = _add_declaration(changes, with_example)
    changes.create(f"schemas/{SCHEMA_NAME}", schema_text())
    _add_records(changes)
    _add_git_rules(changes, adds_example)
    _keep_records_out_of_lfs(changes, repository)
    shares_site = _add_site(changes)
    repro = _add_pipeline(changes, top)
    project = PurePosixPath(root.relative_to(top).as_posix())
    text = workflow_text(project, installed_source())
    changes.create(top / workflow_name(project), text)
    changes.check()

    if repository is None:
        root.mkdir(parents=True, exist_ok=True)
        Repository.create(root)
        say("created  a git repository")
    for line in list(changes.write()) or ["Everything is in place already."]:
        say(line)
    if with_example and not adds_example:
        say(f"kept     {CONFIG_NAME} as it is, so no example was added")
    if shares_site:
        say(
            "\nYour MkDocs site builds into site/, and `bench site` publishes all that is there."
            "\nGive yours another `site_dir`, delete site/, and take it out of .gitignore."
        )
    say(render("next.txt", example=adds_example, repro=repro).rstrip())


def _add_declaration(changes: Changes, with_example: bool) -> bool:
    """Whether the example is added: it needs a `bench.yaml` that holds nobody's work."""
    blank = render("bench.yaml")
    if with_example and (
        not (changes.root / CONFIG_NAME).exists() or changes.text_of(CONFIG_NAME) == blank
    ):
        add_example(changes, placeholder=blank)
        return True
    changes.create(CONFIG_NAME, blank)
    return False


def _add_records(changes: Changes) -> None:
    for schema in sorted(BUILT_IN_FOLDER.glob("*.yaml")):
        changes.create(f"schemas/{schema.name}", schema.read_text("utf-8"))
    for folder in ("ledger/findings", "ledger/decisions"):
        _add_folder(changes, folder)


def _add_folder(changes: Changes, name: str) -> None:
    if not (changes.root / name).is_dir():
        changes.create(f"{name}/.gitkeep", "")


def _add_git_rules(changes: Changes, adds_example: bool) -> None:
    ignored, hashed = [*_IGNORED, *_NEVER_IGNORED], [*_HASHED, *_declared_data(changes.root)]
    if adds_example:
        ignored += ["__pycache__/", f"!/{DATASET}"]
        hashed.append(DATASET)
    changes.add_lines(".gitignore", "benchledger", ignored)
    # A pattern ends at its first blank, so `?` stands in for one.
    patterns = [f"/{path.replace(' ', '?')} -text" for path in hashed]
    changes.add_lines(".gitattributes", "benchledger hashes these byte for byte", patterns)


def _keep_records_out_of_lfs(changes: Changes, repository: Repository | None) -> None:
    """In a file of its own, which outranks whatever `git lfs track` later adds above it."""
    # Records that are in LFS already need their rule, or a clone would get only pointers.
    if not (repository and repository.files_in_lfs(str(changes.root / "ledger"))):
        rules = [f"/{folder}/** !filter !diff !merge" for folder in ("rounds", "amendments")]
        changes.add_lines("ledger/.gitattributes", "Records stay in git, and out of Git LFS", rules)


def _declared_data(root: Path) -> Iterator[str]:
    # The next command reports a bench.yaml that is absent or wrong.
    with suppress(InputError):
        for dataset in load_config(root).datasets.values():
            if not dataset.path.startswith("data/"):
                yield f"{dataset.path}/**" if (root / dataset.path).is_dir() else dataset.path


def _add_site(changes: Changes) -> bool:
    """Whether another site is built into the folder that holds the pages of this one."""
    theirs = changes.text_of("mkdocs.yml") or changes.text_of("mkdocs.yaml")
    is_taken = theirs and not re.search(r"^docs_dir: *site/?\s*$", theirs, re.M)
    name = "mkdocs.bench.yml" if is_taken else "mkdocs.yml"
    changes.create(name, render("mkdocs.yml", name=changes.root.name))
    # Theirs may well build into site/, which `mkdocs build` empties first.
    if not is_taken:
        _add_folder(changes, "site")
    builds_elsewhere = re.search(r"^site_dir: *(?![ '\"./]*site[/'\"]*(\s|$))\S", theirs, re.M)
    return bool(is_taken and not builds_elsewhere)


def _add_pipeline(changes: Changes, top: Path) -> str:
    """Returns the command that runs it."""
    root = changes.root
    inside = (folder for folder in (root, *root.parents) if folder.is_relative_to(top))
    if not any((folder / ".dvc").is_dir() for folder in inside):
        # What `dvc init [--subdir]` writes, without its usage report and its `git add`.
        changes.create(".dvc/config", "[core]\n    analytics = false\n    check_update = false\n")
        changes.create(".dvc/.gitignore", "/config.local\n/tmp\n/cache\n")
        changes.create(".dvcignore", "# Files that DVC should not look at.\n")
    if (root / "dvc.yaml").exists() and "--if-stale" not in changes.text_of("dvc.yaml"):
        changes.create("bench-pipeline/dvc.yaml", render("dvc.yaml", up="../"))
        return "dvc repro bench-pipeline/dvc.yaml"
    changes.create("dvc.yaml", render("dvc.yaml", up=""))
    return "dvc repro"
