"""`bench site --serve`: serves the site on this machine, with its drafts and blocked findings."""

import logging
import os
import socket
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from mkdocs.livereload import LiveReloadServer

from benchledger.core.errors import BenchError, InputError
from benchledger.documents.markers import listed_files
from benchledger.ledger.workspace import Workspace
from benchledger.site.build import build
from benchledger.site.hosting.settings import OWN_FILE, PAGES, SHARED_FILE
from benchledger.spec.config import CONFIG_NAME

_LOOPBACK = "127.0.0.1"


def serve(root: Path, port: int, tell: Callable[[str], None]) -> None:
    """Serve the preview from a temporary folder until interrupted, and rebuild it after edits."""
    try:
        socket.create_server((_LOOPBACK, port)).close()  # Report this before the slow first build.
    except OSError as error:
        cause = f"Port {port} cannot be used: {os.strerror(error.errno or 0)}."
        raise InputError(cause, "Choose another with `--port`.", code="port-unavailable") from None
    (root / "ledger").mkdir(exist_ok=True)
    names = ["ledger", PAGES, CONFIG_NAME, OWN_FILE, SHARED_FILE, *listed_files(Workspace(root))]
    watched, built_from = [root / name for name in names], dict[Path, int]()

    def rebuild() -> None:
        nonlocal built_from
        # The whole root is watched for new settings, so ignore other files in it, such as logs.
        if (sources := _modified(watched)) != built_from:
            built_from = sources
            built = build(Workspace(root), Path(scratch, "pages"), target, preview=True)
            for warning in (*built.warnings, *built.refusals):
                tell(f"Warning: {warning}")

    def follow_edit() -> None:
        try:
            rebuild()
        except BenchError as error:
            tell(f"Error: {error}")

    with TemporaryDirectory(prefix="bench-preview-") as scratch:
        target = Path(scratch, "site")
        rebuild()
        logging.getLogger("mkdocs.livereload").setLevel(logging.ERROR)
        with LiveReloadServer(follow_edit, _LOOPBACK, port, str(target)) as server:
            for path in (root, *filter(Path.exists, watched)):
                server.watch(str(path), recursive=path != root)
            tell(f"Previewing at http://{_LOOPBACK}:{port}/, drafts included. Ctrl-C stops it.")
            with suppress(KeyboardInterrupt):
                server.serve()  # type: ignore[no-untyped-call]
            server.shutdown()


def _modified(paths: list[Path]) -> dict[Path, int]:
    """Return when each of these files, and each file in these folders, was last written."""
    walks = (entry for path in paths for entry in os.walk(path, followlinks=True))
    inside, found = (Path(folder, name) for folder, _, names in walks for name in names), {}
    for file in (*filter(Path.is_file, paths), *inside):
        with suppress(OSError):
            found[file] = file.stat().st_mtime_ns
    return found
