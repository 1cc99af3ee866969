"""A reproducibility ledger, publish gate and findings website for benchmarks."""

from importlib import import_module
from typing import TYPE_CHECKING

from benchledger.core.errors import BenchError, CheckError, InputError, RunError
from benchledger.core.version import VERSION

__version__ = VERSION
__all__ = ["BenchError", "CheckError", "InputError", "RunError"]
__all__ += ["Caveat", "Check", "Counts", "GateReport", "Outcome", "Project", "Result", "compare"]

if TYPE_CHECKING:
    from benchledger.api.compare import compare
    from benchledger.api.project import Project
    from benchledger.core.result import Caveat, Counts, Result
    from benchledger.gate.check import Check, GateReport
    from benchledger.report.outcome import Outcome
else:
    _MODULES = {
        "compare": "api.compare",
        "Project": "api.project",
        "Outcome": "report.outcome",
        **dict.fromkeys(("Caveat", "Counts", "Result"), "core.result"),
        **dict.fromkeys(("Check", "GateReport"), "gate.check"),
    }

    def __getattr__(name: str) -> object:
        """Import a public name on first use, so that `bench --help` loads none of them."""
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
