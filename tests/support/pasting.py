"""Runs the commands that an error of `bench` prints."""

import re
import shlex

from tests.support.cli import bench, bench_json


def printed_commands(folder, *arguments):
    """The arguments of each command that the refusal gives, the likeliest first."""
    said = bench(folder, *arguments, status=2).stderr
    return [shlex.split(line) for line in re.findall(r"(?m)^  bench (.*)", said)]


def after_pasting(folder, *arguments, which=0, status=0):
    """The results of one of those commands."""
    command = printed_commands(folder, *arguments)[which]
    return bench_json(folder, *command, status=status)["results"]
