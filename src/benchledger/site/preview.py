"""`bench site --serve`: the site with its drafts and blocked findings, on this machine only."""

import logging
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from mkdocs.livereload import LiveReloadServer

from benchledger.core.errors import BenchError, InputError
from benchledger.documents.markers import listed_files
from benchledger.ledger.workspace import Workspace
from benchledger.site.build import build
from benchledger.site.hosting.folders import PAGES
from benchledger.site.hosting.settings import OWN_FILE, SHARED_FILE
from benchledger.spec.config import CONFIG_NAME

_LOOPBACK = "127.0.0.1"


def serve(root: Path, port: int, tell: Callable[[str], None]) -> None:
    """Serve the preview from a temporary folder until interrupted."""
    with TemporaryDirectory(prefix="bench-preview-") as scratch:
        plain, target = Path(scratch, "pages"), Path(scratch, "site")

        watched = _watched(Workspace(root))
        built_from = _sources(root, watched)

        def rebuild() -> None:
            built = build(Workspace(root), plain, target, preview=True)
            for warning in (*built.warnings, *built.refusals):
                tell(f"Warning: {warning}")

        def follow_edit() -> None:
            nonlocal built_from
            # The root is watched for new settings, but a log there changes too.
            if (sources := _sources(root, watched)) == built_from:
                return
            built_from = sources
            try:
                rebuild()
            except BenchError as error:
                tell(f"Error: {error}")

        logging.getLogger("mkdocs.livereload").setLevel(logging.ERROR)
        server = _Server(follow_edit, _LOOPBACK, port, str(target))
        try:
            server.open_port()
            rebuild()
            server.watch(str(root), recursive=False)
            for name in watched:
                if (root / name).exists() and root / name != root:
                    server.watch(str(root / name))
            tell(f"Previewing at http://{_LOOPBACK}:{port}/, drafts included. Ctrl-C stops it.")
            with suppress(KeyboardInterrupt):
                server.serve()  # type: ignore[no-untyped-call]
        finally:
            server.shutdown()
            server.server_close()


class _Server(LiveReloadServer):
    """Takes its port before the first build, so that a taken one is reported at once."""

    def open_port(self) -> None:
        try:
            super().server_bind()
        except OSError as error:
            cause = f"Port {self.server_address[1]} cannot be used: {error.strerror}."
            raise InputError(
                cause, "Choose another with `--port`.", code="port-unavailable"
            ) from None

    def server_bind(self) -> None:
        """Do nothing, since `open_port` has bound the socket already."""


def _sources(root: Path, watched: list[str]) -> dict[Path, int]:
    """When each watched file was last written."""
    paths = [root / name for name in watched]
    walks = (entry for path in paths for entry in os.walk(path, followlinks=True))
    inside = (Path(folder, name) for folder, _, names in walks for name in names)
    found = {}
    for file in (*filter(Path.is_file, paths), *inside):
        with suppress(OSError):
            found[file] = file.stat().st_mtime_ns
    return found


def _watched(workspace: Workspace) -> list[str]:
    (workspace.root / "ledger").mkdir(exist_ok=True)
    return ["ledger", PAGES, CONFIG_NAME, OWN_FILE, SHARED_FILE, *listed_files(workspace)]
