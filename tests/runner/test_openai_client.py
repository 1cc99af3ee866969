"""The real `openai` client, against a server on loopback that throttles and drops connections."""

import json
import time
from collections import defaultdict
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest

from tests.support.functions import Functions

pytestmark = pytest.mark.end_to_end

SYSTEM = """
import httpx2, openai

client = openai.{client}(
    base_url="{url}",
    api_key="none",
    max_retries=0,
    http_client=httpx2.{http}(trust_env=False),
)

{kind} answer(item, skill):
    messages = [{{"role": "user", "content": item["key"]}}]
    reply = {wait} client.chat.completions.create(model="parrot", messages=messages, timeout=30)
    (one,) = reply.choices
    return dict(answer=one.message.content, finish_reason=one.finish_reason, model=reply.model)
"""
FAULTS = {
    "word 0": [(429, "2")],
    "word 1": ["drop", (503, None)],
    "word 2": ["tear"],
    "word 3": [(429, "date")],
    "word 4": [(400, None)],
    "word 5": [(500, None)] * 9,
}


class Parrot(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        word = request["messages"][0]["content"]
        fault = next(iter(FAULTS.get(word, [])[len(self.server.seen[word]) :]), None)
        self.server.seen[word].append(time.monotonic())
        if fault == "drop":
            return
        status, wait = fault if isinstance(fault, tuple) else (200, None)
        choice = {"message": {"role": "assistant", "content": word}, "finish_reason": "stop"}
        body = json.dumps({"model": "parrot", "choices": [choice]}).encode()
        self.send_response(status)
        if wait:
            date = formatdate(time.time() + 3, usegmt=True)
            self.send_header("Retry-After", date if wait == "date" else wait)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[:9] if fault == "tear" else body)

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Parrot) as server:
        server.seen = defaultdict(list)
        Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize(
    "style",
    [
        {"client": "OpenAI", "http": "Client", "kind": "def", "wait": ""},
        {"client": "AsyncOpenAI", "http": "AsyncClient", "kind": "async def", "wait": "await"},
    ],
)
def test_passing_faults_are_tried_again_no_sooner_than_the_server_asks(repo, server, style):
    keys = {"arms": {"old": {"params": {"skill": 0}}}, "order": ["old"], "model": "parrot"}
    project = Functions(repo, items=8, concurrency=8, retries=2, **keys)
    project.write("system.py", SYSTEM.format(url=f"http://127.0.0.1:{server.server_port}", **style))
    project.run()

    trials = project.runs[0].trials.sort("item")
    assert trials["retries"].to_list() == [1, 2, 1, 1, 0, 2, 0, 0]
    assert trials["correct"].to_list() == [1, 1, 1, 1, None, None, 1, 1]
    assert [len(server.seen[f"word {n}"]) for n in range(8)] == [2, 3, 2, 2, 1, 3, 1, 1]
    assert all(server.seen[word][1] - server.seen[word][0] >= 2 for word in ("word 0", "word 3"))
    assert project.records[0].resolved_models == ("parrot",)
