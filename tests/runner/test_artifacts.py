import importlib.util
import json
import os
import shutil
import socket
import subprocess
from contextlib import ExitStack

import pytest

from benchledger.core.hashing import hash_bytes
from benchledger.ledger.artifacts import artifact_problems
from benchledger.ledger.workspace import Workspace
from tests.support.benchmark import Benchmark, wait_until
from tests.support.dvc import dvc
from tests.support.repo import Repo

TRANSCRIPT = """
(out / "logs").mkdir()
(out / "logs/chat é.txt").write_text(f"{arm} {call}")
(out / "latest").symlink_to("logs/chat é.txt")
os.mkfifo(out / "pipe")
"""


def problems(root):
    workspace = Workspace(root)
    rounds = workspace.ledger.rounds.values()
    return [problem for stored in rounds for problem in artifact_problems(workspace, stored)]


def test_all_files_are_hashed_in_the_record_and_kept_out_of_git(repo):
    benchmark = Benchmark(repo, TRANSCRIPT)
    benchmark.run()
    recorded = [(file.name, file.sha256, file.bytes) for file in benchmark.records[1].artifacts]
    *others, trials = recorded
    assert others == [(name, hash_bytes(b"new 2"), 5) for name in ("latest", "logs/chat é.txt")]
    assert trials[0] == "trials.jsonl"
    assert repo.read(f"artifacts/{benchmark.rounds[0].id}/02-new/latest") == "new 2"
    repo.commit()
    assert repo.git("ls-files", "artifacts") == "artifacts/.gitignore\n"


def test_an_edited_artifact_is_a_problem_and_an_absent_one_is_not(repo):
    benchmark = Benchmark(repo, TRANSCRIPT)
    benchmark.run()
    folder = f"artifacts/{benchmark.rounds[0].id}"
    shutil.rmtree(repo.root / folder / "01-old")
    assert problems(repo.root) == []
    repo.write(f"{folder}/02-new/latest", "new 3")
    assert [problem.file for problem in problems(repo.root)] == [f"{folder}/02-new/latest"]
    assert "02-new/latest" in repo.bench("verify", status=1).output


def test_a_round_is_sealed_even_when_dvc_cannot_track_its_artifacts(repo):
    benchmark = Benchmark(repo, TRANSCRIPT)
    repo.write(".dvc/config", "[nonsense")
    assert "dvc add artifacts/exp/" in repo.json("run", "exp")["notes"][0]
    assert benchmark.rounds[0].is_sealed


@pytest.mark.end_to_end
def test_a_colleague_can_regrade_answers_that_hold_a_git_checkout(repo, tmp_path):
    checkout = "(out / 'work/.git').mkdir(parents=True); (out / 'work/.git/HEAD').write_text(arm)"
    repo.write("grade.sh", 'cat "$BENCH_IN/work/.git/HEAD" && cp "$BENCH_IN"/*.jsonl "$BENCH_OUT"')
    benchmark = Benchmark(repo, checkout, grade="sh grade.sh", order=["old", "new"])
    dvc(repo.root, "init")
    assert "only on this machine" in repo.json("run", "exp")["notes"][0]
    repo.append("grade.sh", " # mended")
    repo.commit()
    repo.git("clone", "--quiet", ".", tmp_path / "clone")
    colleague = Repo(tmp_path / "clone")
    refusal = colleague.bench("regrade", "exp", status=2).stderr
    assert "no remote" in refusal and "`bench run exp`" in refusal
    dvc(colleague.root, "remote", "add", "--default", "theirs", repo.root / ".dvc/cache")
    dvc(colleague.root, "pull")
    colleague.write(".dvcignore", "trials.jsonl")
    assert "DVC left out 2 files" in " ".join(colleague.json("regrade", "exp")["notes"])
    assert len(benchmark.calls) == 2


def clone_and_pull(repo, folder):
    repo.git("clone", "--quiet", ".", folder)
    assert not list(folder.glob("artifacts/exp/*/"))
    dvc(folder, "pull")
    assert problems(folder) == []
    assert Repo(folder).git("status", "--porcelain") == ""
    return sorted(path.read_text() for path in folder.glob("artifacts/exp/*/02-new/latest"))


def test_artifacts_of_two_branches_merge_and_come_back_from_a_folder_remote(repo, tmp_path):
    benchmark = Benchmark(repo, TRANSCRIPT)
    repo.bench("init")
    repo.write(".dvc/config", f"[core]\nremote = r\n['remote \"r\"']\nurl = {tmp_path}/remote\n")
    repo.commit()
    for branch in ("one", "two"):
        repo.git("switch", "--quiet", "--create", branch, "main")
        benchmark.run()
        repo.commit()
    repo.git("merge", "--quiet", "one", "--no-edit")
    assert len(repo.git("ls-files", "artifacts/exp").split()) == 2
    dvc(repo.root, "push")
    assert clone_and_pull(repo, tmp_path / "clone") == ["new 2", "new 5"]


def free_ports(number):
    with ExitStack() as stack:
        sockets = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(number)
        ]
        return [each.getsockname()[1] for each in sockets]


@pytest.fixture
def s3(tmp_path, monkeypatch):
    """The address of a SeaweedFS on loopback that has the bucket `bench`."""
    if not (shutil.which("weed") and importlib.util.find_spec("dvc_s3")):
        refuse = pytest.fail if os.environ.get("BENCH_REQUIRE_TOOLS") == "1" else pytest.skip
        refuse("needs SeaweedFS (`weed`) and dvc-s3")
    # With keys given and the look-up off, the client asks no other host for credentials.
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    services = ("master", "volume", "filer", "s3")
    names = [f"{service}.port{kind}" for service in services for kind in ("", ".grpc")]
    ports = dict(zip(names, free_ports(len(names)), strict=True))
    (tmp_path / "weed").mkdir()
    keys = [{"accessKey": "test", "secretKey": "test"}]
    identity = {"name": "tests", "credentials": keys, "actions": ["Admin", "Read", "Write", "List"]}
    (tmp_path / "weed/s3.json").write_text(json.dumps({"identities": [identity]}))
    command = ["weed", "server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3"]
    command += ["-s3.port.iceberg=0", "-master.telemetry=false", "-master.volumeSizeLimitMB=8"]
    command += ["-volume.minFreeSpace=0", *(f"-{name}={port}" for name, port in ports.items())]
    command += ["-s3.config=s3.json"]
    address = f"http://127.0.0.1:{ports['s3.port']}"
    with subprocess.Popen(command, cwd=tmp_path / "weed") as server:

        def is_listening():
            assert server.poll() is None
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", ports["s3.port"])) == 0

        try:
            wait_until(is_listening)
            session = importlib.import_module("botocore.session").get_session()
            session.set_credentials("test", "test")
            client = session.create_client("s3", "us-east-1", endpoint_url=address)
            client.create_bucket(Bucket="bench")
            yield address
        finally:
            server.kill()


def test_artifacts_and_a_dataset_come_back_from_an_s3_remote(repo, tmp_path, s3):
    benchmark = Benchmark(repo, TRANSCRIPT)
    repo.git("rm", "--quiet", "--cached", "data.jsonl")
    repo.git("commit", "--quiet", "-m", "Leave the data to DVC")
    dvc(repo.root, "init")
    remote = f"url = s3://bench/store\nendpointurl = {s3}\nregion = us-east-1\n"
    keys = "access_key_id = test\nsecret_access_key = test\n"
    repo.write(".dvc/config", f"[core]\nremote = r\n['remote \"r\"']\n{remote}{keys}")
    dvc(repo.root, "add", "data.jsonl")
    benchmark.run()
    repo.commit()
    dvc(repo.root, "push")
    clone = tmp_path / "clone"
    assert clone_and_pull(repo, clone) == ["new 2"]
    (clone / "data.jsonl").unlink()
    shutil.rmtree(clone / ".dvc/cache")
    assert "fetched and verified" in Repo(clone).bench("pin").stdout
