"""The tests in test/mpi of MPICH's source, which any MPI library can run."""

import hashlib
import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

from case import WORK, Case
from rig import Result
from rig.cluster import SYSTEM_PATH
from rig.libraries import Library

# Older releases keep the tests of sessions in init.
FOLDERS = ["init", "attr", "info", "errhan", "session", "spawn"]
OPTIONS = ["--enable-strictmpi", "--enable-spawn", "--disable-fortran", "--disable-cxx",
           "--disable-dtpools", "--disable-shared", "--disable-maintainer-mode",
           "--disable-dependency-tracking", "CFLAGS=-O0 -w"]


def build(source: Path, library: Library) -> Path:
    """Builds a copy of the suite once. A test that the library cannot compile is left out."""
    suite = source / "test/mpi"
    digest = hashlib.sha256((suite / "configure").read_bytes()).hexdigest()[:12]
    tree = WORK / f"mpich-{digest}-{library}"
    if (tree / "built").exists():
        return tree
    print(f"Building MPICH's tests for {library} in {tree}", flush=True)
    shutil.rmtree(tree, ignore_errors=True)
    shutil.copytree(suite, tree)
    compiler = tree / "mpicc"
    compiler.write_text(
        f'#!/bin/sh\nexec {library.compiler[0]} "$@" {shlex.join(library.compiler[1:])}\n')
    compiler.chmod(0o755)
    with open(tree / "build.log", "w") as log:
        def run(*command: str | Path, check: bool = True) -> None:
            subprocess.run(command, cwd=tree, stdout=log, stderr=log, check=check,
                           env={"PATH": SYSTEM_PATH, "HOME": str(tree)})

        run("./configure", f"CC={compiler}", f"MPICC={compiler}", "MPIEXEC=false", *OPTIONS)
        run("gcc", "-c", Path(__file__).with_name("report_skip.c"))
        run("make", "-C", "util", "libmtest_single.la")
        for folder in FOLDERS:
            run("make", "-k", f"-j{os.cpu_count()}", "-C", folder,
                # These tests do not use dtpools, which needs MPI-1's datatypes.
                "LDADD=../util/libmtest_single.la", "--assume-old=../dtpools/src/libdtpools.la",
                f"LDFLAGS=-Wl,--wrap=MTestSpawnPossible,{tree}/report_skip.o,"
                "--allow-multiple-definition", check=False)
    (tree / "built").touch()
    return tree


def case(directory: Path, line: str, library: Library) -> Case:
    """A line of a test list: the program, the ranks, and KEY=VALUE words."""
    program, ranks, *words = line.split()
    pairs = [word.split("=", 1) for word in words if "=" in word]
    arguments = [value for key, value in pairs if key == "arg"]
    variables = dict(value.split("=", 1) for key, value in pairs if key == "env")
    variables |= {"MPIEXEC_TIMEOUT": value for key, value in pairs if key == "timeLimit"}
    must_fail = any(key == "resultTest" and value != "TestStatusNoErrors" for key, value in pairs)
    name = " ".join([f"{directory.name}/{program}", ranks, *arguments])

    def passed(result: Result, _reports: Path) -> set[str]:
        # These are timeout's statuses, and those of a program that never started.
        failed = result.status not in (0, 124, 125, 126, 127, 137)
        clean = result.status == 0 and result.out.split() == ["No", "Errors"]
        return {name} if (failed if must_fail else clean) else set()

    return Case(name, library, int(ranks), directory, shlex.join([f"./{program}", *arguments]),
                passed, variables)


def cases(source: Path, library: Library) -> Iterator[Case]:
    tree = build(source, library)
    for listing in (tree / folder / "testlist" for folder in FOLDERS):
        if not listing.exists():
            continue
        for line in listing.read_text().splitlines():
            if re.match(r"\w+ \d+", line) and (listing.parent / line.split()[0]).exists():
                yield case(listing.parent, line, library)
