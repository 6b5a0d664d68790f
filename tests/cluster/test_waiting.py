"""What a launch costs while its ranks compute, and how its clock treats a suspension."""

import signal
import time

import pytest

from rig import MPICH, NO_SLURM, sbatch
from rig.routes import ON_SRUN, ROUTES, SRUN, for_libraries, for_routes

TIMEOUT = 8


def status_field(cluster, pid, name, file="status"):
    for line in (cluster.proc(pid) / file).read_text().splitlines():
        if line.startswith(name + ":"):
            return int(line.split()[1])
    raise KeyError(name)


@for_routes(ROUTES)
def test_instep_sleeps_while_ranks_compute(lab, where, library):
    lab.app(library)
    launch = lab.start("mpirun -n 2 ./app hold", where)
    launch.holding(2)
    ours = [each.pid for each in lab.cluster.guests()
            if each.name in ("mpirun", "instep", "instep-rank")]

    def activity():
        return [(lab.cluster.process(pid).cpu_ticks,
                 status_field(lab.cluster, pid, "voluntary_ctxt_switches")) for pid in ours]

    def a_second_without_activity():
        before = activity()
        time.sleep(1)
        return activity() == before

    launch.until(a_second_without_activity, "an idle second")
    launch.release().world(2)


@for_libraries(ON_SRUN)
def test_a_watcher_holds_under_one_megabyte(lab, library):
    lab.app(library)
    launch = lab.start("mpirun ./app hold", SRUN)
    for rank in launch.holding(2):
        watcher = lab.cluster.process(lab.cluster.process(rank["pid"]).parent)
        assert watcher.name == "instep-rank"
        assert status_field(lab.cluster, watcher.pid, "RssAnon") < 1000
    launch.release().world(2)


@pytest.mark.parametrize("tracker", ["cgroup", "linuxproc"])
def test_a_suspended_job_does_not_time_out(boot, tracker):
    lab = boot(proctrack=tracker)
    lab.app(MPICH)
    launch = lab.start(f"mpirun --timeout {TIMEOUT} ./app hold", sbatch("-N2 -n2"))
    launch.holding(2)
    lab.cluster.admin("scontrol", "suspend", launch.job)
    launch.until_stopped()
    time.sleep(TIMEOUT)
    lab.cluster.admin("scontrol", "resume", launch.job)
    launch.until_progress()
    launch.release().world(2)


def test_a_stopped_launch_does_not_time_out(lab):
    lab.app(MPICH)
    launch = lab.start(f"mpirun --timeout {TIMEOUT} -n 2 ./app hold", NO_SLURM)
    launch.holding(2)
    launch.signal(signal.SIGTSTP)
    launch.until_stopped()
    time.sleep(TIMEOUT)
    launch.signal(signal.SIGCONT)
    launch.until_progress()
    launch.release().world(2)
