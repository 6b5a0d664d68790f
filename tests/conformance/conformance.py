"""Runs MPICH's and mpi4py's own tests under the library's launcher and under instep, without Slurm
and on two nodes, and prints each test that passes only under the library's."""

import argparse
import os
import sys
import time
from collections import Counter
from pathlib import Path

import mpi4py_suite
import mpich_suite
from case import WORK, Case
from debian_source import debian_source
from rig import CACHE, LIBRARIES, NO_SLURM, Result, Shape, Workshop, salloc

PLACES = {"no-slurm": NO_SLURM, "two-nodes": salloc("-N2 --ntasks-per-node=8")}
# instep must need none of the libraries' own daemons on a node.
WITHOUT_LAUNCHERS = Shape(node_setup=f"""
    for name in orted prted hydra_pmi_proxy hydra_bstrap_proxy; do
      for path in /usr/bin/$name {CACHE}/mpi/*/bin/$name; do
        [ ! -e $path ] || mount --bind /dev/null $path
      done
    done""")
VARIABLES = {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
             "OPENBLAS_NUM_THREADS": "1", "UCX_LOG_LEVEL": "error"}


def launch(workshop: Workshop, launcher: str, case: Case, place: str,
           timeout: int) -> tuple[set[str], Result]:
    """The tests that passed, and what was printed."""
    # Open MPI's universe is its slots, and the tests of spawning skip themselves in a full one.
    if case.library.family == "openmpi":
        options = "-host localhost:16" if place == "no-slurm" else "--map-by node"
    else:
        options = "" if place == "no-slurm" else "-ppn 1"
    lab = workshop.lab(WITHOUT_LAUNCHERS if launcher == "mpirun" else Shape())
    try:
        reports = lab / "reports"
        reports.mkdir()
        script = (f"cd {case.directory}; "
                  f"timeout -k 5 {timeout} {launcher} {options} -n {case.ranks} {case.command}")
        # Some tests share a temporary file, and each node has a /tmp of its own.
        result = lab.start(script, PLACES[place], REPORTS=str(reports), TMPDIR=str(lab.directory),
                           **VARIABLES, **case.variables).wait(timeout + 30)
        return case.passed(result, reports), result
    finally:
        lab.close()


def compare(workshop: Workshop, case: Case, place: str,
            options: argparse.Namespace) -> Counter[str]:
    started = time.monotonic()
    theirs, _ = launch(workshop, case.library.launcher, case, place, options.timeout)
    between = time.monotonic()
    if not theirs:
        if options.verbose:
            print(f"left out  {case.library}, {place}: {case.name}", flush=True)
        return Counter(left_out=1)
    ours, result = launch(workshop, "mpirun", case, place, options.timeout)
    times = Counter(their_ms=round(1000 * (between - started)),
                    our_ms=round(1000 * (time.monotonic() - between)))
    for test in sorted(theirs - ours) if ours else [case.name]:
        print(f"FAILED    {case.library}, {place}: {test}", flush=True)
    if theirs - ours and options.verbose:
        print(result, flush=True)
    return times + Counter(launches=1, tests=len(theirs), failed=len(theirs - ours))


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./run conformance", description=__doc__)
    parser.add_argument("--mpich", type=Path, metavar="DIR",
                        help="MPICH's source (default: Debian's source package)")
    parser.add_argument("--mpi4py", type=Path, metavar="DIR",
                        help="the source of the installed mpi4py (default: Debian's)")
    parser.add_argument("--suite", choices=["mpich", "mpi4py"], action="append")
    parser.add_argument("--library", choices=LIBRARIES, action="append",
                        help="for MPICH's suite (default: mpich5, ompi5 and openmpi)")
    parser.add_argument("--place", choices=PLACES, action="append")
    parser.add_argument("--only", default="", metavar="TEXT", help="launches with it in their name")
    parser.add_argument("--timeout", type=int, default=120, help="seconds for each launch")
    parser.add_argument("--verbose", action="store_true",
                        help="show the failures' output, and what the library's launcher fails")
    return parser.parse_args()


def main() -> int:
    options = parse_options()
    os.umask(0o022)
    WORK.mkdir(parents=True, exist_ok=True)
    wanted = options.suite or ["mpich", "mpi4py"]
    suites = {}
    if "mpich" in wanted:
        source = options.mpich or debian_source("mpich")
        for name in options.library or ["mpich5", "ompi5", "openmpi"]:
            LIBRARIES[name].require()
            suites[f"MPICH's tests, {name}"] = list(mpich_suite.cases(source, LIBRARIES[name]))
    if "mpi4py" in wanted:
        source = options.mpi4py or debian_source("mpi4py")
        suites["mpi4py's tests"] = list(mpi4py_suite.cases(source))

    status = 0
    with Workshop() as workshop:
        for title, cases in suites.items():
            for place in options.place or PLACES:
                counts = sum((compare(workshop, case, place, options) for case in cases
                              if options.only in case.name), Counter[str]())
                print(f"{title}, {place}: {counts['tests']} tests in {counts['launches']} launches "
                      f"pass under the library's launcher, and {counts['failed']} of them fail "
                      f"under instep; {counts['left_out']} launches pass nothing there. "
                      f"They took {counts['our_ms'] / 1000:.0f} s under instep, and "
                      f"{counts['their_ms'] / 1000:.0f} s under the launcher.", flush=True)
                status |= counts["failed"] > 0 or not (counts["tests"] or options.only)
    return status


if __name__ == "__main__":
    sys.exit(main())
