"""Playwright cannot drive a distribution's Firefox, so a page does the driving and reports back."""

import json
import os
import signal
import subprocess
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from queue import Queue

from axe_playwright_python.base import AXE_SCRIPT

from benchledger.site.glossary import TERMS
from tests.support.showcase import cited_round


class _Server(SimpleHTTPRequestHandler):
    """Also Firefox's proxy, so that what the browser asks of its maker ends here."""

    def do_GET(self):
        if not self.path.startswith("/"):
            self.send_error(403)
        elif self.path == "/":
            self.send_response(200)
            self.send_header("Content-Type", "text/html; charset=utf-8")
            self.end_headers()
            self.wfile.write(self.server.page.encode())
        else:
            super().do_GET()

    def do_POST(self):
        if self.path == "/seen":
            self.server.seen.put(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self.send_response(204)
        self.end_headers()

    def log_message(self, *_):
        pass


def settings(port):
    proxy = {"type": 1, "failover_direct": False, "allow_bypass": False}
    proxy |= {"http": "127.0.0.1", "ssl": "127.0.0.1", "http_port": port, "ssl_port": port}
    found = {f"network.proxy.{name}": value for name, value in proxy.items()}
    for service in ("captive-portal-service", "connectivity-service"):
        found[f"network.{service}.enabled"] = False
    found |= {"network.dns.disabled": True, "focusmanager.testmode": True}
    found |= {"termsofuse.bypassNotification": True, "browser.preonboarding.enabled": False}
    return "".join(f'user_pref("{name}", {json.dumps(value)});\n' for name, value in found.items())


def test_the_site_works_in_firefox(firefox_program, varied, tmp_path):
    address = f"rounds/{cited_round(varied, 'lookup')}/index.html"
    given = json.dumps({"top": "/public/", "round": address, "axe": AXE_SCRIPT})
    script = "const given = {};".format(given.replace("<", r"\u003c"))
    script += Path(__file__).with_name("in_firefox.js").read_text()
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(_Server, directory=varied.root)) as server:
        server.page, server.seen = f"<iframe></iframe><script>{script}</script>", Queue()
        threading.Thread(target=server.serve_forever, daemon=True).start()
        (tmp_path / "user.js").write_text(settings(server.server_port))
        command = [firefox_program, "--headless", "--no-remote", "--profile", tmp_path]
        firefox = subprocess.Popen(
            [*command, f"http://127.0.0.1:{server.server_port}/"],
            env=os.environ | {"HOME": str(tmp_path)},
            start_new_session=True,
        )
        try:
            seen = server.seen.get(timeout=180)
        finally:
            os.killpg(firefox.pid, signal.SIGKILL)
            firefox.wait()
            server.shutdown()
    assert "more columns" in seen.pop("hint", ""), seen
    assert seen == {
        "sideways": [],
        "headingStays": True,
        "firstScreen": True,
        "tip": TERMS["round"],
        "violations": [],
        "rows": "54 found among all 160 rows",
        "dark": ["rgb(21, 24, 28)", "rgb(1, 120, 3)"],
        "search": "The lookup story",
    }
