"""Launches with seeded random kills, signals and suspends. None may hang, give a wrong status, or
leave a process or a file behind. Run it with ./run soak."""

import argparse
import random
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from rig import MPICH, NO_SLURM, OPEN_MPI, Shape, Workshop, salloc
from rig.routes import srun_serves

TRACKERS = ["linuxproc", "cgroup", "pgid"]


class Trial:
    """One launch. Its number and the seed decide everything that is random in it."""

    def __init__(self, seed, number):
        self.number = number
        self.random = random.Random(f"{seed}/{number}")
        self.library = self.random.choice([OPEN_MPI, MPICH])
        self.tracker = self.random.choice(TRACKERS)
        self.size = self.random.randint(2, 4)
        routes = ["native", "native-in-job"] + ["srun"] * 2 * srun_serves(self.library)
        self.route = self.random.choice(routes)
        self.fault = self.random.choice([
            self.none, self.rank_fails, self.rank_is_killed, self.launcher_is_signalled,
            self.launcher_is_signalled_early, self.launcher_is_killed, self.user_signal,
            self.suspend])

    def __str__(self):
        return (f"launch {self.number}: {self.fault.__name__}, {self.size} ranks of {self.library},"
                f" {self.route}, {self.tracker}")

    def run(self, workshop):
        self.lab = workshop.lab(Shape(proctrack=self.tracker), ordinary_user=True)
        self.lab.reusable = False
        try:
            self.lab.app(self.library)
            self.fault()
            self.lab.assert_nothing_left()
            self.lab.reusable = True
        finally:
            self.lab.close()

    def start(self, mode):
        where = {"native": NO_SLURM,
                 "native-in-job": salloc(f"-N1 -n{self.size}", INSTEP_ROUTE="native"),
                 "srun": salloc(f"-N2 -n{self.size}", INSTEP_ROUTE="srun")}[self.route]
        return self.lab.start(f"mpirun --oversubscribe -n {self.size} ./app {mode}", where,
                              INSTEP_GRACE="1")

    def start_and_linger(self, mode):
        launch = self.start(mode)
        ranks = launch.holding(self.size)
        assert [rank["size"] for rank in ranks] == [self.size] * self.size
        time.sleep(self.random.uniform(0, 0.1))
        return launch, ranks

    def none(self):
        self.start("").wait().world(self.size, quiet=False)

    def rank_fails(self):
        code = self.random.randint(1, 100)
        mode, status = self.random.choice(
            [(f"exit {code}", code), (f"abort {code}", code), ("segv", 139), ("exit 0", 1)])
        self.start(mode).wait().fails(status, f"rank {self.size - 1}")

    def rank_is_killed(self):
        launch, ranks = self.start_and_linger("hold")
        victim = self.random.choice(ranks)
        self.lab.cluster.signal(victim["pid"], signal.SIGKILL)
        launch.wait().fails(137, f"rank {victim['rank']}", victim["host"])

    def end_by_signal(self, launch):
        number = self.random.choice([signal.SIGTERM, signal.SIGINT, signal.SIGHUP])
        launch.signal(number)
        result = launch.wait()
        assert result.status == 128 + number, result

    def launcher_is_signalled(self):
        self.end_by_signal(self.start_and_linger(self.random.choice(["hold", "catch"]))[0])

    def launcher_is_signalled_early(self):
        launch = self.start("hold")
        assert launch.launcher
        time.sleep(self.random.uniform(0, 0.4))
        self.end_by_signal(launch)

    def launcher_is_killed(self):
        launch, _ = self.start_and_linger("hold")
        launch.signal(signal.SIGKILL)
        assert launch.wait().status == 137

    def user_signal(self):
        launch, _ = self.start_and_linger("catch")
        if self.route != "native" and self.random.random() < 0.5:
            self.lab.cluster.admin("scancel", "--signal=USR1", launch.job)
        else:
            launch.signal(signal.SIGUSR1)
        launch.until_output("caught=", self.size)
        launch.until_progress()
        result = launch.release().world(self.size, quiet=False)
        assert [each["by"] for each in result.records("caught")] == list(range(self.size)), result

    def suspend(self):
        launch, _ = self.start_and_linger("hold")
        if self.route != "native" and self.random.random() < 0.5:
            self.lab.cluster.admin("scontrol", "suspend", launch.job)
            launch.until_stopped()
            self.lab.cluster.admin("scontrol", "resume", launch.job)
        else:
            launch.signal(signal.SIGTSTP)
            launch.until_stopped()
            launch.signal(signal.SIGCONT)
        launch.until_progress()
        launch.release().world(self.size, quiet=False)


def main():
    parser = argparse.ArgumentParser(prog="./run soak", description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--launches", type=int, default=1000)
    parser.add_argument("--only", type=int, metavar="NUMBER", help="repeat one launch of a soak")
    parser.add_argument("--workers", type=int, default=3, help="launches at once")
    options = parser.parse_args()

    numbers = [options.only] if options.only is not None else range(options.launches)
    printing = threading.Lock()
    for library in (OPEN_MPI, MPICH):
        library.program("probe")

    def work(share):
        failures = 0
        with Workshop() as workshop:
            for trial in (Trial(options.seed, number) for number in share):
                try:
                    trial.run(workshop)
                except AssertionError as error:
                    failures += 1
                    with printing:
                        print(f"FAILED {trial}: {error}", flush=True)
                if trial.number % 100 == 99:
                    print(f"launch {trial.number + 1} of {len(numbers)}", flush=True)
        return failures

    with ThreadPoolExecutor(options.workers) as pool:
        failures = sum(pool.map(work, (numbers[first::options.workers]
                                       for first in range(options.workers))))
    print(f"{len(numbers)} launches with seed {options.seed}: {failures} failed")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
