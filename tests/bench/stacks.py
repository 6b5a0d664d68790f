"""The time to get a job's stacks, beside tools that are run for each rank."""

import contextlib
import json
import os
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from typing import Any

from measure import Contender, report
from rig.libraries import MPICH

GDB_RANKS = 16


@contextlib.contextmanager
def stuck_ranks(instep: Path, count: int, *arguments: str) -> Iterator[None]:
    with tempfile.TemporaryDirectory() as directory:
        os.mkfifo(f"{directory}/mesh")
        with subprocess.Popen([instep, "-n", str(count), MPICH.program("halo"), *arguments],
                              cwd=directory, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                              stderr=subprocess.DEVNULL) as launch:
            try:
                assert launch.stdout and all(launch.stdout.readline() for _ in range(count))
                yield
            finally:
                launch.terminate()


def ask(instep: Path, option: str) -> tuple[float, Any]:
    """The seconds that the answer took, and the job's one launch in it."""
    started = time.perf_counter()
    text = subprocess.check_output([instep, option, os.environ["SLURM_JOB_ID"], "--json"])
    return time.perf_counter() - started, json.loads(text)["launches"][0]


def time_stacks(instep: Path, count: int, rounds: int) -> tuple[float, list[float]]:
    """The median seconds, and each round's longest pause in milliseconds."""
    answers = [ask(instep, "--stacks") for _ in range(rounds)]
    for _, launch in answers:
        assert count == sum(stack["count"] for stack in launch["stacks"]
                            if stack["frames"] and stack["frames"][0]["function"] == "main"), launch
    return (median(seconds for seconds, _ in answers),
            [1000 * launch["longest_pause_seconds"] for _, launch in answers])


def report_pause(name: str, pauses: list[float]) -> None:
    report(name, median(pauses), None, "ms", note=f"at most {max(pauses):.3g}; the target is 50")


def time_tool(pids: list[int], *command: str) -> float:
    """The lab's nodes share their processes, so the peers need no step."""
    with tempfile.NamedTemporaryFile("w") as listing:
        print(*pids, file=listing, flush=True)
        return Contender(["xargs", "-a", listing.name, "-n1", f"-P{os.cpu_count()}",
                          *command]).run(timeout=600)


def measure_stacks(instep: Path, rounds: int) -> None:
    # 512 ranks that poll would measure the scheduler of a small machine.
    with stuck_ranks(instep, 512, "asleep"):
        seconds, pauses = time_stacks(instep, 512, rounds)
        pids = [rank["pid"] for rank in ask(instep, "--list-ranks")[1]["ranks"]]
        report("512 stacks / eu-stack for each", seconds,
               time_tool(pids, "eu-stack", "--source", "--inlines", "--pid"), "s",
               note="the target is 5 s")
        gdb = time_tool(pids[:GDB_RANKS], "gdb", "-batch", "-nx", "-ex", "backtrace", "-p")
        report("512 stacks / gdb for each", seconds, gdb * 512 / GDB_RANKS, "s",
               note=f"the peer's time is scaled from {GDB_RANKS} ranks")
        report_pause("longest pause, 512 sleeping ranks", pauses)
    with stuck_ranks(instep, 3):
        report_pause("longest pause, 2 ranks polling in MPI", time_stacks(instep, 3, rounds)[1])
