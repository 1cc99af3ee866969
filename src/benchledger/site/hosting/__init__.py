"""Turns the generated files into a website, with MkDocs and the team's settings."""
