"""Reads the team's MkDocs settings, and adds what the generated pages need."""

import json
from pathlib import Path
from typing import Any

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.exceptions import MkDocsException
from mkdocs.utils.yaml import get_yaml_loader, yaml_load

from benchledger.core.errors import InputError, Problem

PAGES = "site"
OWN_FILE = "mkdocs.bench.yml"
SHARED_FILE = "mkdocs.yml"

MARKDOWN_EXTENSIONS = ("tables", "fenced_code", "footnotes", "sane_lists", "admonition", "toc")
"""The Markdown extensions of findings, decisions and the team's own pages."""

_SCRIPTS = ("assets/bench/site.js", "assets/bench/rows.js")
_MODES = (("light", "dark", "default", "night"), ("dark", "light", "slate", "sunny"))
_PALETTE = [
    {
        "media": f"(prefers-color-scheme: {mode})",
        "scheme": scheme,
        "primary": "benchledger",
        "accent": "benchledger",
        "toggle": {"icon": f"material/weather-{icon}", "name": f"Switch to {other} mode"},
    }
    for mode, other, scheme, icon in _MODES
]
_THEME = {
    "name": "material",
    "font": False,
    "palette": _PALETTE,
    "features": ["navigation.tabs", "search.highlight"],
    "favicon": "assets/bench/icon.svg",
    "icon": {"logo": "material/scale-balance"},
}


class Settings:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.file = OWN_FILE if (root / OWN_FILE).is_file() else SHARED_FILE
        self.warnings: list[str] = []
        self._config = MkDocsConfig(config_file_path=str(root / self.file))
        self._team = team = self._read()
        self.name = str(team.get("site_name") or "Benchmark findings")
        self.description = str(team.get("site_description") or "")
        self.url = f"{str(url).rstrip('/')}/" if (url := team.get("site_url")) else ""
        self.has_foreign_pages = (root / PAGES / "sitemap.xml.gz").is_file()
        """Whether another MkDocs project has built into `site/`, as MkDocs does by default."""
        homes = (root / PAGES / name for name in ("index.md", "README.md", "index.html"))
        has_own_home = any(home.is_file() for home in homes) and not self.has_foreign_pages
        self.home = "findings.html" if has_own_home else "index.html"
        """The address of the list of findings."""
        if self.has_foreign_pages:
            self.warnings.append(
                f"{PAGES}/ holds a site that MkDocs built, so it was left out. "
                f"Give your {SHARED_FILE} another `site_dir` to keep pages of your own there."
            )

    def for_mkdocs(self, site_dir: Path) -> tuple[MkDocsConfig, list[str]]:
        """Return the validated configuration, and MkDocs's warnings about it."""
        try:
            self._config.load_dict(self._merged(site_dir))
        except (TypeError, ValueError, AttributeError) as error:
            raise self._invalid(f"has a setting of the wrong shape: {error}") from None
        errors, warnings = self._config.validate()
        if errors:
            raise self._invalid(*(f"{key}: {error}" for key, error in errors))
        return self._config, [f"{self.file}: {key}: {warning}" for key, warning in warnings]

    def _invalid(self, *causes: str) -> InputError:
        problems = [Problem(cause, self.file) for cause in causes]
        return InputError(problems, code="invalid-site-setting")

    def plain(self, nav: list[Any] | None) -> bytes:
        """Write a `mkdocs.yml` for the plain docs folder, leaving out any Python code."""
        settings = self._merged(Path("public"))
        settings |= {"docs_dir": "docs", "nav": nav, "plugins": ["search"], "strict": False}
        settings |= {"hooks": [], "watch": [], "validation": {"omitted_files": "ignore"}}
        settings["theme"].pop("custom_dir", None)
        return json.dumps(_without_code(settings), indent=2, default=str).encode()

    def _read(self) -> dict[str, Any]:
        if not (path := self.root / self.file).is_file():
            return {}
        try:
            with path.open("rb") as file:
                team = yaml_load(file, get_yaml_loader(config=self._config))
        except (MkDocsException, TypeError, AttributeError) as error:
            raise self._invalid(str(error)) from None
        if not isinstance(team, dict):
            raise self._invalid("should be a mapping of keys to values")
        docs = team.get("docs_dir") or ("docs" if (self.root / "docs").is_dir() else PAGES)
        if self.file == SHARED_FILE and Path(str(docs)) != Path(PAGES):
            self.warnings.append(
                f"{SHARED_FILE} builds {docs}/, not {PAGES}/, so it was left out. "
                f"Put this site's settings in {OWN_FILE}."
            )
            return {}
        return {key: value for key, value in team.items() if value is not None}

    def _merged(self, site_dir: Path) -> dict[str, Any]:
        team, theme, extra = self._team, self._team.get("theme", {}), self._team.get("extra", {})
        plugins = _listed(team.get("plugins", []))
        names = [str(next(iter(p)) if isinstance(p, dict) else p).split("/")[-1] for p in plugins]
        # Material's `offline` plugin loads a script from another host.
        plugins = [each for each, name in zip(plugins, names, strict=True) if name != "offline"]
        extensions = _listed(team.get("markdown_extensions", []))
        polyfills = ["assets/bench/offline.js", *extra.get("polyfills", [])]
        return team | {
            "site_name": self.name,
            "docs_dir": PAGES,
            "site_dir": str(site_dir),
            "strict": True,
            "use_directory_urls": False,  # The site must also open from a disk, with no server.
            "theme": _THEME | ({"name": theme} if isinstance(theme, str) else theme),
            "plugins": plugins if "search" in names else ["search", *plugins],
            "markdown_extensions": [*MARKDOWN_EXTENSIONS, *extensions],
            "extra_css": ["assets/bench/site.css", *team.get("extra_css", [])],
            "extra_javascript": [*_SCRIPTS, *team.get("extra_javascript", [])],
            "extra": extra | {"polyfills": polyfills},
        }


def _listed(given: list[Any] | dict[str, Any]) -> list[Any]:
    """Turn a mapping of plugins or extensions into a list. MkDocs accepts both forms."""
    return [{k: v} for k, v in given.items()] if isinstance(given, dict) else given


def _without_code(value: Any) -> Any:
    """Leave out the keys whose value is a function, as `!!python/name` gives."""
    if isinstance(value, dict):
        return {key: _without_code(each) for key, each in value.items() if not callable(each)}
    return list(map(_without_code, value)) if isinstance(value, list) else value
