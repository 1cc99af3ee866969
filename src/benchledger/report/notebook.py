"""Renders an outcome as HTML, for a notebook."""

from base64 import b64encode
from dataclasses import replace
from html import escape

from markdown import markdown

from benchledger.core import phrases
from benchledger.report.charts.drawing import draw
from benchledger.report.charts.intervals import main_chart
from benchledger.report.exhibit import Exhibit, notes_on
from benchledger.report.outcome import Outcome
from benchledger.report.result_view import ResultView

_MOST_ROWS = 12


def as_html(outcome: Outcome) -> str:
    """Show the main results as a table, with their notes and their figure."""
    main = [ResultView(r, withdrawn=outcome.withdrawn is not None) for r in outcome.main_results]
    shown = main[:_MOST_ROWS]
    notes = [*outcome.unmet, *outcome.alerts, *notes_on(shown)]
    if len(main) > len(shown):
        notes.append(f"{len(main) - len(shown):,} more results are in to_polars().")
    warning = f"Withdrawn: {outcome.withdrawn}" if outcome.withdrawn else ""
    source = f"Round {outcome.round}." if outcome.round else "Not recorded in a ledger."
    title = outcome.question or phrases.subject(shown[0].result)
    exhibit = Exhibit(title, main_chart(shown), shown, notes, source, warning)
    # Without these classes, a notebook sets the text between two dollar signs as mathematics.
    html = '<div class="tex2jax_ignore mathjax_ignore">'
    html += markdown(exhibit.markdown(), extensions=["tables"])
    if exhibit.chart:
        figure = replace(exhibit, title=exhibit.chart.title, notes=shown[0].conditions)
        data = b64encode(draw(figure, "svg")).decode()
        html += f'<img alt="{escape(figure.title)}" src="data:image/svg+xml;base64,{data}">'
    return f"{html}</div>"
