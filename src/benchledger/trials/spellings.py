"""The words that people and programs write in cells, in lower case."""

UNMEASURED = ("", "nan", "-nan", "n/a", "na", "#n/a", "<na>", "null", "none", "\\n", "-", "–", "—")

PASSED = ("pass", "passed", "correct", "resolved", "solved")
FAILED = ("fail", "failed", "failure", "incorrect", "unresolved", "unsolved")

# Spreadsheets write booleans in the language of their menus.
TRUE = ("true", "yes", "y", "success", *PASSED, "wahr", "vrai", "verdadero", *"✅✓✔", "✔️")
FALSE = ("false", "no", "n", "wrong", *FAILED, "falsch", "faux", "falso", *"❌✗✘")
VERDICTS = {**dict.fromkeys(TRUE, 1.0), **dict.fromkeys(FALSE, 0.0)}

FINISHED = (
    *("ok", "success", "succeeded", "successful", "complete", "completed", "done", "finished"),
    *PASSED,
)
ERRORED = (
    *("error", "errored", "err", "exception", "crash", "crashed", "oom", "killed", "aborted"),
    *("timeout", "time out", "timed out", "timedout", "cancelled", "canceled", "rate limited"),
)
SKIPPED = ("skip", "skipped", "not run")

TOTALS = ("total", "totals", "grand total", "subtotal", "overall", "summary", "average", "avg")
