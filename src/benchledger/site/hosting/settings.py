"""MkDocs's configuration: the team's file, with what the generated pages need added to it."""

import json
from pathlib import Path
from typing import Any

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.exceptions import MkDocsException
from mkdocs.utils.yaml import get_yaml_loader, yaml_load

from benchledger.core.errors import InputError, Problem
from benchledger.site.hosting.folders import PAGES, holds_a_built_site

OWN_FILE = "mkdocs.bench.yml"
SHARED_FILE = "mkdocs.yml"

MARKDOWN_EXTENSIONS = ("tables", "fenced_code", "footnotes", "sane_lists", "admonition", "toc")
"""The Markdown extensions of findings, decisions and the team's own pages."""

_SCRIPTS = ("assets/bench/site.js", "assets/bench/rows.js")
_PALETTE = [
    {
        "media": f"(prefers-color-scheme: {mode})",
        "scheme": scheme,
        "primary": "benchledger",
        "accent": "benchledger",
        "toggle": {"icon": f"material/weather-{icon}", "name": f"Switch to {other} mode"},
    }
    for mode, other, scheme, icon in (
        ("light", "dark", "default", "night"),
        ("dark", "light", "slate", "sunny"),
    )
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
        self._team = self._read()
        if holds_a_built_site(root / PAGES):
            self.warnings.append(
                f"{PAGES}/ holds a site that MkDocs built, so it was left out. "
                f"Give your {SHARED_FILE} another `site_dir` to keep pages of your own there."
            )

    @property
    def name(self) -> str:
        return str(self._team.get("site_name") or "Benchmark findings")

    @property
    def description(self) -> str:
        return str(self._team.get("site_description") or "")

    @property
    def url(self) -> str:
        """The site's address with a final `/`, or an empty string if none is set."""
        return f"{str(url).rstrip('/')}/" if (url := self._team.get("site_url")) else ""

    def for_mkdocs(self, site_dir: Path) -> tuple[MkDocsConfig, list[str]]:
        """The validated configuration, and MkDocs's warnings about it."""
        try:
            self._config.load_dict(self._merged(site_dir))
        except (TypeError, ValueError, AttributeError) as error:
            raise InputError(
                Problem(f"has a setting of the wrong shape: {error}", self.file),
                code="invalid-site-setting",
            ) from None
        errors, warnings = self._config.validate()
        if errors:
            raise InputError(
                [Problem(f"{key}: {error}", self.file) for key, error in errors],
                code="invalid-site-setting",
            )
        return self._config, [f"{self.file}: {key}: {warning}" for key, warning in warnings]

    def plain(self, nav: list[Any] | None) -> bytes:
        """A `mkdocs.yml` for the plain docs folder, without the settings that name Python code."""
        settings = self._merged(Path("public"))
        settings |= {"docs_dir": "docs", "nav": nav, "plugins": ["search"], "strict": False}
        settings |= {"hooks": [], "watch": [], "validation": {"omitted_files": "ignore"}}
        settings["theme"].pop("custom_dir", None)
        return json.dumps(_without_code(settings), indent=2, default=str).encode()

    def _read(self) -> dict[str, Any]:
        path = self.root / self.file
        if not path.is_file():
            return {}
        try:
            with path.open("rb") as file:
                team = yaml_load(file, get_yaml_loader(config=self._config))
        except (MkDocsException, TypeError, AttributeError) as error:
            raise InputError(
                Problem(str(error), self.file), "Correct the YAML.", code="invalid-syntax"
            ) from None
        if not isinstance(team, dict):
            raise InputError(
                Problem("should be a mapping of keys to values", self.file),
                code="invalid-site-setting",
            )
        docs = team.get("docs_dir") or ("docs" if (self.root / "docs").is_dir() else PAGES)
        if self.file == SHARED_FILE and Path(str(docs)) != Path(PAGES):
            self.warnings.append(
                f"{SHARED_FILE} builds {docs}/, not {PAGES}/, so it was left out. "
                f"Put this site's settings in {OWN_FILE}."
            )
            return {}
        return {key: value for key, value in team.items() if value is not None}

    def _merged(self, site_dir: Path) -> dict[str, Any]:
        team = self._team
        theme = team.get("theme", {})
        extra = team.get("extra", {})
        return team | {
            "site_name": self.name,
            "docs_dir": PAGES,
            "site_dir": str(site_dir),
            "strict": True,
            # Folder addresses need a server, and the site must also open from a disk.
            "use_directory_urls": False,
            "theme": _THEME | ({"name": theme} if isinstance(theme, str) else theme),
            "plugins": _plugins(team.get("plugins", [])),
            "markdown_extensions": [
                *MARKDOWN_EXTENSIONS,
                *_listed(team.get("markdown_extensions", [])),
            ],
            "extra_css": ["assets/bench/site.css", *team.get("extra_css", [])],
            "extra_javascript": [*_SCRIPTS, *team.get("extra_javascript", [])],
            "extra": extra
            | {"polyfills": ["assets/bench/offline.js", *extra.get("polyfills", [])]},
        }


def _plugins(given: list[Any] | dict[str, Any]) -> list[Any]:
    """Add `search`, and remove Material's `offline`, which loads a script from another host."""
    entries = _listed(given)
    names = [str(next(iter(e)) if isinstance(e, dict) else e).split("/")[-1] for e in entries]
    kept = [entry for entry, name in zip(entries, names, strict=True) if name != "offline"]
    return kept if "search" in names else ["search", *kept]


def _listed(given: list[Any] | dict[str, Any]) -> list[Any]:
    """Turn a mapping of plugins or extensions into a list. MkDocs accepts both forms."""
    return [{k: v} for k, v in given.items()] if isinstance(given, dict) else given


def _without_code(value: Any) -> Any:
    """Leave out the keys whose value is a function, as `!!python/name` gives."""
    if isinstance(value, dict):
        return {key: _without_code(each) for key, each in value.items() if not callable(each)}
    return list(map(_without_code, value)) if isinstance(value, list) else value
