"""Timing a command beside a peer's, in turn, so that both meet the same machine."""

import os
import select
import signal
import statistics
import subprocess
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass, field

TIMEOUT = 20
HEADER = (f"{'':<44}{'instep':>12}{'peer':>12}{'ratio':>7}{'target':>8}{'':8}"
          f"{'peak MB':>8}{'peer':>6}")


class FailedRun(Exception):
    """A run failed, hung or printed the wrong thing, so its row has no figure."""


errors = []


@contextmanager
def row(name):
    """Shows a failed run in place of the row, and lets the other rows go on."""
    try:
        yield
    except FailedRun as error:
        errors.append(name)
        print(f"{name:<44}ERROR: {error}", flush=True)


@dataclass
class Contender:
    argv: list
    env: dict = field(default_factory=dict)
    input: str = os.devnull

    def __str__(self):
        return " ".join(map(str, self.argv))

    def start(self, wrapper=(), **streams):
        with open(self.input, "rb") as stdin:
            return subprocess.Popen([*wrapper, *map(str, self.argv)], env=os.environ | self.env,
                                    stdin=stdin, start_new_session=True, **streams)

    def run(self, wrapper=(), output=subprocess.DEVNULL, timeout=TIMEOUT):
        """Seconds from start to exit."""
        started = time.perf_counter()
        process = self.start(wrapper, stdout=output, stderr=subprocess.DEVNULL)
        ending = os.pidfd_open(process.pid)
        ended = select.select([ending], [], [], timeout)[0]
        elapsed = time.perf_counter() - started
        os.close(ending)
        if not ended:
            os.killpg(process.pid, signal.SIGKILL)
        if status := process.wait():
            raise FailedRun(f"{self} " + (f"ended with {status}" if ended else "hung"))
        return elapsed

    def inspect(self, check, timeout=TIMEOUT):
        """Checks what one more run prints, and returns the MB that its largest process holds."""
        with tempfile.TemporaryFile() as output, tempfile.NamedTemporaryFile("r") as memory:
            self.run(["/usr/bin/time", "-f%M", "-o", memory.name], output, timeout)
            output.seek(0)
            if not check(output.read()):
                raise FailedRun(f"{self} printed the wrong thing")
            return int(memory.read()) / 1024


def report(name, ours, theirs, unit, target=None, memory=(None, None), note=""):
    """One row. The ratio is ours over theirs, and lower is better."""
    ratio = ours / theirs if ours and theirs else None
    verdict = "" if None in (ratio, target) else "met" if ratio <= target else "MISSED"

    def cell(value, width, form, suffix=""):
        return f"{'-' if value is None else format(value, form) + suffix:>{width}}"

    print(f"{name:<44}{cell(ours, 12, '.4g', ' ' + unit)}{cell(theirs, 12, '.4g', ' ' + unit)}"
          f"{cell(ratio, 7, '.2f')}{cell(target, 8, '.2f')} {verdict:<7}"
          f"{cell(memory[0], 8, '.0f')}{cell(memory[1], 6, '.0f')}  {note}".rstrip(), flush=True)


def compare(name, ours, peer, rounds, target=None, check=lambda output: True, timeout=TIMEOUT):
    """Prints the medians."""
    with row(name):
        memory = ours.inspect(check, timeout), peer.inspect(lambda output: True, timeout)
        times = [(ours.run(timeout=timeout), peer.run(timeout=timeout)) for _ in range(rounds)]
        report(name, *(1000 * statistics.median(column) for column in zip(*times)), "ms", target,
               memory)
