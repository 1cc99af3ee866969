"""Turns results into reports: terminal text, Markdown, tables for papers, and output for CI."""
