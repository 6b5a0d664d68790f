"""What only a real kernel shows: binding, cgroup v2, Yama, and Slurm's accounting."""

import re
import signal
import time

from rig import MPICH, OPEN_MPI, salloc
from rig.routes import table


def test_a_job_on_two_nodes_gets_the_cpus_that_it_asked_for(lab):
    lab.app(OPEN_MPI)
    result = lab.run("mpirun ./app", salloc("-N2 --ntasks-per-node=2 -c4")).on("n1 n1 n2 n2")
    assert result.column("cpus") == ["0,1,2,3", "4,5,6,7"] * 2


def test_ranks_stay_inside_the_cgroup_of_a_part_of_a_node(lab):
    lab.app(OPEN_MPI, "report")
    result = lab.run("srun -n1 --whole --cpu-bind=none ./app >job && mpirun ./app",
                     salloc("-N1 -n2 -c2")).world(2)
    job = re.search(r"cpus=(\S+)", (lab / "job").read_text())[1]
    assert ",".join(result.column("cpus")) == job and len(job.split(",")) == 4


def ticks(lab):
    return [path.stat().st_size for path in sorted(lab.directory.glob("ticks.*"))]


def stands_still(lab):
    before = ticks(lab)
    time.sleep(1)
    return ticks(lab) == before


def is_frozen(lab, rank):
    events = f"/sys/fs/cgroup$(cut -d: -f3 /proc/{rank['pid']}/cgroup)/cgroup.events"
    return "frozen 1" in lab.cluster.admin_on(rank["host"], "sh", "-c", f"cat {events}")


@table("library, options, hosts", {
    "srun": (OPEN_MPI, "--route=srun", "n1 n2"),
    "vendor": (MPICH, "--route=vendor", "n1 n2"),
    "native": (MPICH, "--route=native", "n1 n1")})
def test_stacks_signals_and_suspension(lab, library, options, hosts):
    """One launch for all three, since a launch is what takes the time."""
    lab.app(library)
    launch = lab.start(f"mpirun {options} ./app catch & echo $! >launcher; wait $!",
                       salloc(f"-N{len(set(hosts.split()))} -n2"))
    ranks = launch.holding(2)

    assert lab.cluster.admin("cat", "/proc/sys/kernel/yama/ptrace_scope") == "1\n"
    stacks = lab.run(f"instep --stacks {launch.job}").ok()
    assert re.search(r"main.*hold.* 2 ranks", stacks.out, re.S), stacks

    lab.cluster.admin("scancel", "--signal=USR1", launch.job)
    lab.cluster.admin("kill", "-USR2", (lab / "launcher").read_text().strip())
    launch.until_output("caught=", 4)

    lab.cluster.admin("scontrol", "suspend", launch.job)
    launch.until(lambda: all(is_frozen(lab, rank) for rank in ranks), "every rank's stop")
    assert stands_still(lab)
    lab.cluster.admin("scontrol", "resume", launch.job)
    launch.until_progress()

    result = launch.release().on(hosts)
    assert result.records("caught") == [
        {"caught": number, "by": rank}
        for number in (signal.SIGUSR1, signal.SIGUSR2) for rank in (0, 1)]
