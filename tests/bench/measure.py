"""Timing a command beside a peer's, in turn, so that both meet the same machine."""

import os
import select
import signal
import statistics
import subprocess
import tempfile
import time
from dataclasses import dataclass, field

TIMEOUT = 20
HEADER = (f"{'':<44}{'instep':>12}{'peer':>12}{'ratio':>7}{'target':>8}{'':8}"
          f"{'peak MB':>8}{'peer':>6}")


@dataclass
class Contender:
    argv: list
    env: dict = field(default_factory=dict)

    def start(self, wrapper=(), **streams):
        return subprocess.Popen([*wrapper, *map(str, self.argv)], env=os.environ | self.env,
                                stdin=subprocess.DEVNULL, start_new_session=True, **streams)

    def run(self, wrapper=(), output=subprocess.DEVNULL, timeout=TIMEOUT):
        """Seconds from start to exit, or None if it failed or hung."""
        started = time.perf_counter()
        process = self.start(wrapper, stdout=output, stderr=subprocess.DEVNULL)
        ending = os.pidfd_open(process.pid)
        ended = select.select([ending], [], [], timeout)[0]
        elapsed = time.perf_counter() - started
        os.close(ending)
        if not ended:
            os.killpg(process.pid, signal.SIGKILL)
        return elapsed if process.wait() == 0 else None

    def inspect(self, timeout=TIMEOUT):
        """What one more run prints, and the MB that its largest process holds."""
        with tempfile.TemporaryFile() as output, tempfile.NamedTemporaryFile("r") as memory:
            if self.run(["/usr/bin/time", "-f%M", "-o", memory.name], output, timeout) is None:
                return None, None
            output.seek(0)
            return output.read(), int(memory.read()) / 1024


def report(name, ours, theirs, unit, target=None, memory=(None, None), note=""):
    """One row. The ratio is ours over theirs, and lower is better."""
    ratio = ours / theirs if ours and theirs else None
    verdict = "" if None in (ratio, target) else "met" if ratio <= target else "MISSED"

    def cell(value, width, form, suffix=""):
        return f"{'-' if value is None else format(value, form) + suffix:>{width}}"

    print(f"{name:<44}{cell(ours, 12, '.4g', ' ' + unit)}{cell(theirs, 12, '.4g', ' ' + unit)}"
          f"{cell(ratio, 7, '.2f')}{cell(target, 8, '.2f')} {verdict:<7}"
          f"{cell(memory[0], 8, '.0f')}{cell(memory[1], 6, '.0f')}  {note}".rstrip(), flush=True)


def median(values):
    values = [value for value in values if value is not None]
    return statistics.median(values) if values else None


def compare(name, ours, peer, rounds, target=None, check=lambda output: True, timeout=TIMEOUT):
    """Prints the medians. A run of instep's that fails, or prints the wrong thing, is an error."""
    output, our_memory = ours.inspect(timeout)
    assert output is not None and check(output), f"{name}: wrong result from {ours.argv}"
    times = [(ours.run(timeout=timeout), peer.run(timeout=timeout)) for _ in range(rounds)]
    assert all(pair[0] for pair in times), f"{name}: {ours.argv} failed"
    failures = sum(pair[1] is None for pair in times)
    medians = [median(column) for column in zip(*times)]
    report(name, *(value and value * 1000 for value in medians), "ms", target,
           (our_memory, peer.inspect(timeout)[1]),
           f"the peer failed or hung in {failures} of {rounds}" if failures else "")
