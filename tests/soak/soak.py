"""Launches with seeded random kills, signals, suspends, dropped links and stray connections. None
may hang, give a wrong status, or leave a process or a file behind. Then jobs of random shapes, held
against srun and the library's launcher."""

import argparse
import random
import signal
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from rig import MPICH, NO_SLURM, OPEN_MPI, Shape, Workshop, salloc
from rig.job_shapes import JobShape
from rig.routes import srun_serves
from rig.strays import Gate, connect_strays

TRACKERS = ["linuxproc", "cgroup", "pgid"]


class Trial:
    """One launch. Its number and the seed decide everything that is random in it."""

    def __init__(self, seed, number):
        self.number = number
        self.random = random.Random(f"{seed}/{number}")
        self.library = self.random.choice([OPEN_MPI, MPICH])
        self.tracker = self.random.choice(TRACKERS)
        self.size = self.random.randint(2, 4)
        routes = ["native", "native-in-job"] + ["native-nodes"] * 2
        routes += ["srun"] * srun_serves(self.library)
        self.route = self.random.choice(routes)
        self.on_two_nodes = self.route in ("srun", "native-nodes")
        self.fault = self.random.choice([
            self.none, self.rank_fails, self.rank_is_killed, self.launcher_is_signalled,
            self.launcher_is_signalled_early, self.launcher_is_killed, self.user_signal,
            self.suspend, *[self.suspend_early] * (self.route != "native"),
            *[self.strays, self.link_drops_briefly] * self.on_two_nodes])
        # Each end takes half a minute to give the other up.
        if self.on_two_nodes and self.random.random() < 0.02:
            self.fault = self.link_dies

    def __str__(self):
        return (f"launch {self.number}: {self.fault.__name__}, {self.size} ranks of {self.library},"
                f" {self.route}, {self.tracker}")

    def run(self, workshop):
        self.lab = workshop.lab(Shape(proctrack=self.tracker, conf="SlurmdTimeout=20"),
                                ordinary_user=True)
        self.lab.reusable = False
        try:
            self.lab.app(self.library)
            self.fault()
            if self.fault != self.link_dies:
                self.assert_nothing_left()
                self.lab.reusable = True
        finally:
            self.lab.close()

    def assert_nothing_left(self):
        if self.route == "srun":  # Slurm's PMIx plugin may kill the agents before they tidy up
            self.lab.assert_nothing_running()
        else:
            self.lab.assert_nothing_left()

    def start(self, mode, options=""):
        nodes = "-N2 -w n1,n2" if self.on_two_nodes else "-N1"
        where = NO_SLURM if self.route == "native" else salloc(
            f"{nodes} -n{self.size}", INSTEP_ROUTE=self.route.partition("-")[0])
        return self.lab.start(f"mpirun --oversubscribe {options} -n {self.size} ./app {mode}",
                              where, INSTEP_GRACE="1")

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

    def suspend_early(self):
        launch = self.start("hold")
        job = launch.job
        time.sleep(self.random.choice([0, self.random.uniform(0, 0.3)]))
        self.lab.cluster.admin("scontrol", "suspend", job)
        time.sleep(self.random.uniform(0.2, 4))
        self.lab.cluster.admin("scontrol", "resume", job)
        launch.holding(self.size)
        launch.release().world(self.size, quiet=False)

    def strays(self):
        gate = Gate(self.lab)
        launch = self.start("hold", gate.option)
        strays = connect_strays(self.lab, gate.port(launch), self.random.getrandbits(32))
        gate.open()
        launch.holding(self.size)
        launch.release().world(self.size, quiet=False)
        strays.wait().ok()

    def link_drops_briefly(self):
        launch, _ = self.start_and_linger("catch")
        node = self.random.choice(["n1", "n2"])
        self.lab.cluster.set_link(node, "down")
        launch.signal(signal.SIGUSR1)
        time.sleep(self.random.uniform(0, 2))
        self.lab.cluster.set_link(node, "up")
        launch.until_output("caught=", self.size)
        result = launch.release().world(self.size, quiet=False)
        assert [each["by"] for each in result.records("caught")] == list(range(self.size)), result

    def link_dies(self):
        launch, _ = self.start_and_linger("hold")
        self.lab.cluster.set_link("n2", "down")
        launch.until_gone("app", timeout=60)
        result = launch.until_status()
        # Either mpirun gives the link up, or Slurm ends the job first.
        assert result.status in (125, 143) and "n2" in result.err, result


class ShapeTrial:
    """One job of a random shape."""

    def __init__(self, seed, number):
        self.number = number
        self.job = JobShape(seed, number)

    def __str__(self):
        return f"shape {self.number}"

    def run(self, workshop):
        lab = workshop.lab(self.job.cluster, ordinary_user=True)
        lab.reusable = False
        try:
            compared = self.job.check(lab)
            lab.reusable = True
        finally:
            lab.close()
        return [f"compared with {peer}" for peer in compared]


def run_trials(name, trials, options):
    """Prints each failure and a summary, and returns the number of failures."""
    printing = threading.Lock()

    def work(share):
        outcomes = Counter()
        with Workshop() as workshop:
            for trial in share:
                try:
                    outcomes.update(trial.run(workshop))
                except AssertionError as error:
                    outcomes["failed"] += 1
                    with printing:
                        print(f"FAILED {trial}: {error}", flush=True)
                if trial.number % 100 == 99:
                    print(f"{trial.number + 1} of {len(trials)} {name}", flush=True)
        return outcomes

    with ThreadPoolExecutor(options.workers) as pool:
        outcomes = sum(pool.map(work, (trials[first::options.workers]
                                       for first in range(options.workers))), Counter())
    failures = outcomes.pop("failed", 0)
    print(f"{len(trials)} {name} with seed {options.seed}: {failures} failed",
          *(f"{count} {outcome}" for outcome, count in sorted(outcomes.items())), sep=", ")
    return failures


def main():
    parser = argparse.ArgumentParser(prog="./run soak", description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--launches", type=int, default=1000)
    parser.add_argument("--shapes", type=int, default=500)
    parser.add_argument("--only", type=int, metavar="NUMBER", help="repeat one launch of a soak")
    parser.add_argument("--only-shape", type=int, metavar="NUMBER", help="repeat one shape")
    parser.add_argument("--workers", type=int, default=3, help="launches at once")
    options = parser.parse_args()

    launches, shapes = range(options.launches), range(options.shapes)
    if (options.only, options.only_shape) != (None, None):
        launches, shapes = ([] if number is None else [number]
                            for number in (options.only, options.only_shape))
    for library in (OPEN_MPI, MPICH):
        library.program("probe")
        library.program("report")
    failures = sum(run_trials(name, [kind(options.seed, number) for number in numbers], options)
                   for name, kind, numbers in [("launches", Trial, launches),
                                               ("shapes", ShapeTrial, shapes)] if numbers)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
