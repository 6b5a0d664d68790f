"""What a launch costs while its ranks compute, and the waits that it must sit out."""

import signal
import time

import pytest

from rig import sbatch
from rig.pairings import IN_A_JOB, row
from rig.routes import HOLD

TIMEOUT = 8


@row()
def test_instep_sleeps_while_ranks_compute(on):
    launch, _ = on.holding()
    ours = [each.pid for each in on.cluster.named("mpirun", "instep-agent", "instep-rank")]

    def activity():
        return [(on.cluster.process(pid).cpu_ticks,
                 on.cluster.number(pid, "voluntary_ctxt_switches")) for pid in ours]

    def a_second_without_activity():
        before = activity()
        time.sleep(1)
        return activity() == before

    launch.until(a_second_without_activity, "an idle second")
    launch.release().world(2)


@row(IN_A_JOB, sample=1)
@pytest.mark.parametrize("tracker", ["cgroup", "linuxproc"])
def test_a_suspended_job_does_not_time_out(on, tracker):
    on.boot(proctrack=tracker)
    on.where = sbatch(on.route.job)
    launch, _ = on.holding(options=f"--timeout {TIMEOUT}")
    on.cluster.admin("scontrol", "suspend", launch.job)
    launch.until_stopped()
    time.sleep(TIMEOUT)
    on.cluster.admin("scontrol", "resume", launch.job)
    launch.until_progress()
    launch.release().world(2)


@row(sample=1)
def test_a_stopped_launch_does_not_time_out(on):
    launch, _ = on.holding(options=f"--timeout {TIMEOUT}")
    launch.signal(signal.SIGTSTP)
    launch.until_stopped()
    time.sleep(TIMEOUT)
    launch.signal(signal.SIGCONT)
    launch.until_progress()
    launch.release().world(2)


@row(IN_A_JOB, sample=1)
def test_a_long_task_epilog_runs_to_its_end(on):
    on.boot(conf="TaskEpilog=/run/lab/epilog").reusable = False
    epilog = on.lab.write("epilog", f"#!/bin/sh\nsleep 15; echo >>{on.lab / 'finished'}\n", 0o755)
    on.cluster.admin("cp", epilog, "/run/lab/epilog")
    on.run(on.app(program="report")).world(2)
    assert len((on.lab / "finished").read_text()) == len(set(on.hosts))


@row(["srun", "native-nodes", "remote"], sample=1)
def test_a_reader_that_lags_a_minute_behind_the_ranks_end_gets_every_line(on):
    # More than the reader's pipe holds, and little enough for the ranks to end.
    command = on.shells("seq 12000; echo >>ended")
    launch = on.start(f"set -o pipefail; {command} | {{ {HOLD}; sort -n | uniq -c; }}")
    launch.until(lambda: (on.lab / "ended").exists() and (on.lab / "ended").stat().st_size == 2,
                 "the ranks' end")
    time.sleep(65)
    assert [line.split() for line in launch.release().ok().lines] == [
        ["2", str(number + 1)] for number in range(12000)]
