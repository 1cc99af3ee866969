"""The public surface of the installed benchledger, as groups of facts.

A fact is worded so that a compatible addition leaves it true, and anything else does not.
"""

import inspect
import json
import re
import shlex

import click
import pydantic

import benchledger
from benchledger.trials.readers import Reader, Source
from benchledger.trials.sheet import MetricHint, Sheet
from tests.released.frozen import key_paths, rounds
from tests.support.cli import main

FILES = "old=inputs/1.csv new=inputs/2.csv old=inputs/3.csv"

# In this order, in one copy of the project. A line with --json also gives its keys.
# The changelog's upgrade steps for lines of the session. A plain `run` now resumes.
UPGRADED = {"run confirm": "run confirm --fresh"}
SESSION = f"""
--version
compare {FILES} --higher-is-better --range 0:100 --json
compare {FILES} --lower-is-better --require improved
compare {FILES} --higher-is-better --markdown
compare absent.csv inputs/1.csv
init
pin --json
run lookup --if-stale --json
run confirm --if-stale --json
run confirm
run lookup --resume
run absent
show lookup --json
show confirm --json
show startup --json
show absent
log --json
power lookup --effect 0.05 --json
power startup --json
sync --check --json
publish-gate --json
verify --json
explain --json
explain sealed --json
explain absent
query 'SELECT round FROM rounds' --json
query 'SELECT absent FROM rounds'
completion bash
new finding lookup --from lookup
replicate lookup --json
run lookup --json
status --json
log lookup --json
flips lookup --json
compare lookup@HEAD:old lookup@HEAD:new --json
run lookup --smoke 2 --json
check lookup --against HEAD --json
regrade lookup
cite
import again {FILES} --higher-is-better --model none --json
withdraw LOOKUP
withdraw LOOKUP --reason Wrong.
sync --check
publish-gate
absent
"""

LOOK_UPS = """
value delta baseline_value arm_value interval low high p p_adjusted noise_floor margin resolvable
n_items n_total gained lost tied sample verdict expect held subject qualifier id metric arm
baseline slice unit method noise_floor_basis model judge fingerprint round date
"""


def commands(command=main, name="bench"):
    facts = set()
    arguments = [each for each in command.params if isinstance(each, click.Argument)]
    for place, argument in enumerate(arguments, 1):
        facts.add(f"argument {place} takes {'many' if argument.nargs < 0 else argument.nargs}")
        facts.update([] if argument.required else [f"argument {place} is optional"])
    for option in command.params:
        if not isinstance(option, click.Option):
            continue
        for flag in (*option.opts, *option.secondary_opts):
            facts.add(flag if option.is_flag else f"{flag} VALUE")
            facts.update([] if option.required else [f"{flag} is optional"])
            facts.update([f"{flag} repeats"] if option.multiple else [])
            facts.update(f"{flag} {choice}" for choice in getattr(option.type, "choices", ()))
    found = {name: facts}
    for word, inner in getattr(command, "commands", {}).items():
        found |= commands(inner, f"{name} {word}")
    return found


def session(repo):
    lookup = next(name for name in rounds(repo) if name.startswith("lookup/"))
    found = {"exit statuses": set()}
    for line in SESSION.strip().splitlines():
        words = shlex.split(UPGRADED.get(line, line).replace("LOOKUP", lookup))
        run = repo.bench(*words, status=None)
        found["exit statuses"].add(f"{line}: {run.exit_code}")
        if "--json" in words:
            found.setdefault(f"{words[0]} --json", set()).update(key_paths(json.loads(run.stdout)))
    return found


def vocabulary(repo):
    found = {"rules": {rule["id"] for rule in repo.json("explain")["rules"]}}
    schema = json.loads(repo.bench("schema").stdout)
    found["bench.yaml"] = set(_settings(schema, schema["$defs"], ""))
    for view in ("rounds", "runs", "trials", "results", "findings", "outputs"):
        columns = repo.json("query", f"DESCRIBE {view}")
        found[f"view {view}"] = {
            f"{c['column_name']} {kind}" for c in columns for kind in _narrowed(c["column_type"])
        }
    lookup = next(name for name in rounds(repo) if name.startswith("lookup/"))
    sliced = f'  long: {{round: {lookup}, result: "correct/new/old[kind=long]"}}'
    repo.edit("ledger/findings/lookup.md", "evidence:", f"evidence:\n{sliced}")
    cited = {"margin": "speed", "unit": "speed", "slice": "long"}
    marks = [
        f"<!-- bench lookup/{cited.get(field, 'main')}.{field} --><!-- /bench -->"
        for field in LOOK_UPS.split()
    ]
    repo.write("README.md", "".join(f"It is {mark}.\n\n" for mark in marks))
    repo.bench("sync")
    bound = re.findall(r"\.(\w+) -->(.*?)<!-- /bench", repo.read("README.md"))
    found["look-ups"] = {f"{field}: {text}" for field, text in bound}
    return found


def _narrowed(kind):
    """The type, and for a list of structs each type that it extends with more fields."""
    ends = re.finditer(", ", kind) if kind.startswith("STRUCT(") else ()
    return [kind, *(f"{kind[: end.start()]})[]" for end in ends)]


def _settings(node, definitions, path):
    """The keys and the choices that a JSON Schema allows, whatever it calls its definitions."""
    if not isinstance(node, dict):
        return
    if "$ref" in node:
        node = definitions[node["$ref"].rpartition("/")[2]]
    for choice in node.get("enum", [node["const"]] if "const" in node else []):
        yield f"{path}={choice}"
    for key, inner in node.get("properties", {}).items():
        yield (below := f"{path}.{key}" if path else key)
        if key not in node.get("required", ()):
            yield f"{below} is optional"
        yield from _settings(inner, definitions, below)
    for inner in (*node.get("anyOf", ()), *node.get("oneOf", ())):
        yield from _settings(inner, definitions, path)
    yield from _settings(node.get("additionalProperties"), definitions, f"{path}.*")
    yield from _settings(node.get("items"), definitions, f"{path}[]")


def signatures():
    found = {"benchledger": {name for name in benchledger.__all__ if hasattr(benchledger, name)}}
    found["benchledger"].update({"__version__"} & set(dir(benchledger)))
    for each in (benchledger.compare, benchledger.Project, Sheet, MetricHint, Reader):
        found[f"{each.__name__}()"] = _parameters(each)
    for name, method in inspect.getmembers(benchledger.Project, inspect.isroutine):
        if not name.startswith("_"):
            found[f"Project.{name}()"] = _parameters(method)
    for name in ("BenchError", "CheckError", "InputError", "RunError"):
        error = getattr(benchledger, name)
        found[name] = _attributes(error("A problem.", "A remedy."))
        found[name].update(f"is a {base.__name__}" for base in error.__mro__)
    return found


def _parameters(function):
    given = [
        each for each in inspect.signature(function).parameters.values() if each.name != "self"
    ]
    facts = set()
    for place, each in enumerate(given, 1):
        if each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
            facts.add(f"* from {place}" if each.kind is each.VAR_POSITIONAL else "**")
            continue
        facts.add(each.name)
        if each.kind is not each.KEYWORD_ONLY:
            facts.add(f"{each.name} at {place}")
        if isinstance(each.default, str | int | float | tuple | None):
            facts.add(f"{each.name}={each.default!r}")
        elif each.default is not each.empty:
            facts.add(f"{each.name} is optional")
    return facts


def returned(repo):
    """The attributes of what each method returns."""
    project, files = benchledger.Project(repo.root), repo.root / "inputs"
    inputs = [("old", files / "1.csv"), ("new", files / "2.csv")]
    shown, report, log = project.show("lookup"), project.publish_gate("lookup"), project.log()
    lookup = next(name for name in project.names("round") if name.startswith("lookup/"))
    values = {
        "Result": shown["gain"],
        "Counts": shown["gain"].counts["new"],
        "Caveat": next(c for result in project.show("scores").results for c in result.caveats),
        "Check": report.checks[0],
        "compare": benchledger.compare(*inputs, higher_is_better=True),
        "show": shown,
        "publish_gate": report,
        "log": log,
        "names": project.names("finding"),
        "pin": project.pin(),
        "power": project.power("lookup"),
        "query": project.query("SELECT 1"),
        "sync": project.sync(check=True),
        "verify": project.verify(),
        "run, if stale": project.run("lookup", if_stale=True),
        "replicate": project.replicate("lookup"),
        "run": project.run("lookup"),
        "import_files": project.import_files("again", *inputs, higher_is_better=True),
        "new_finding": project.new_finding("another", "lookup"),
        "new_decision": project.new_decision("another", ["lookup"]),
        "amend_tags": project.amend_tags(lookup, outcome="correct/old", reason="To see."),
        "withdraw": project.withdraw(lookup, reason="Wrong."),
        "amend_remove": project.amend_remove(lookup, reason="Wrong."),
    }
    repo.write("rubric.txt", "Be strict, please.\n")
    values["amend_equivalent"] = project.amend_equivalent("confirm", reason="Only manners.")
    # An empty project's site returns the same kind of thing, and takes less time.
    values["site"] = benchledger.Project.init(repo.root.with_name("empty")).site()
    found = {f"attributes of {name}": _attributes(value) for name, value in values.items()}
    documented = {"path", "origin", "head", "text"}
    found["attributes of Source"] = documented & set(dir(Source(files / "1.csv")))
    return found


def _attributes(value):
    if isinstance(value, list | tuple) and not hasattr(value, "_fields"):
        return {f"[].{name}" for each in value for name in _attributes(each)}
    if not type(value).__module__.startswith("benchledger"):
        kinds = [kind.__name__ for kind in type(value).__mro__]
        return {f"is a {'Path' if 'Path' in kinds else kinds[0]}"}
    inherited = {*dir(pydantic.BaseModel), *dir(Exception), *dir(tuple)}
    return {name for name in dir(value) if not name.startswith("_")} - inherited


# Each takes a copy of the project of its own, and may change it.
PARTS = {
    "commands": lambda repo: commands(),
    "session": session,
    "vocabulary": vocabulary,
    "signatures": lambda repo: signatures(),
    "returned": returned,
}
