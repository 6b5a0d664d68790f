"""Runs instep --self-test with a library's module loaded, and reads its table."""

import re
import shlex


def self_test(lab, library, where, options="", timeout=140, before="", **env):
    directory = lab.launcher_directory(library)
    compiler, *flags = library.compiler
    lab.write(directory / "mpicc", f'#!/bin/sh\nexec {compiler} "$@" {shlex.join(flags)}\n', 0o755)
    script = f"{before} PATH=${{PATH/:/:{directory}:}} instep --self-test {options}"
    return lab.start(script, where, **env).wait(timeout)


def rows_of(result):
    """instep's mark for each check."""
    return dict(re.findall(r"^(\S+) +((?:ok|FAILED|skipped): .*?)  +\w+: ", result.out, re.M))
