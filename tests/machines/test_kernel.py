"""What only a real kernel shows: binding, cgroup v2, Yama, and Slurm's accounting."""

import re
import signal
import time

import pytest

from rig import CACHE, LIBRARIES, MPICH, OPEN_MPI, salloc, wait_until
from rig.result import records
from rig.routes import TWO_BY_TWO, table

INTEL = LIBRARIES["impi"]


def test_a_job_on_two_nodes_gets_the_cpus_that_it_asked_for(lab):
    lab.app(OPEN_MPI)
    result = lab.run("mpirun ./app", salloc("-N2 --ntasks-per-node=2 -c4")).on("n1 n1 n2 n2")
    assert result.column("cpus") == ["0,1,2,3", "4,5,6,7"] * 2


@table("library, options", {
    "openmpi": (OPEN_MPI, "-n 2 --map-by socket --bind-to core"),
    "mpich": (MPICH, "-n 4 -map-by numa -bind-to hwthread")})
def test_binding_is_that_of_the_librarys_launcher(lab, library, options):
    lab.app(library, "report")
    result = lab.run(f"{library.launcher} {options} ./app >own && mpirun {options} ./app",
                     salloc("-N1 -n8")).ok()
    own = [rank["cpus"] for rank in records((lab / "own").read_text(), "rank")]
    assert result.column("cpus") == own and len(set(own)) == len(own) > 1


def test_ranks_stay_inside_the_cgroup_of_a_part_of_a_node(lab):
    lab.app(OPEN_MPI, "report")
    result = lab.run("srun -n1 --whole --cpu-bind=none --mpi=pmix ./app >job && mpirun ./app",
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
    "native": (MPICH, "", "n1 n2"),
    "one node": (INTEL, "", "n1 n1")})
def test_stacks_signals_and_suspension(lab, library, options, hosts):
    """One launch for all three, since a launch is what takes the time. Over TCP, since over soft
    RoCE MPICH often hangs in MPI_Finalize, under any launcher."""
    lab.app(library)
    launch = lab.start(f"mpirun {options} ./app catch & echo $! >launcher; wait $!",
                       salloc(f"-N{len(set(hosts.split()))} -n2"), UCX_TLS="self,sm,tcp")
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


@table("library, program", {
    "openmpi": (OPEN_MPI, "single_copy"),
    "intel": (INTEL, "single_copy"),
    "own_call": (MPICH, "trusts_parent")})
def test_a_rank_can_read_its_neighbours_memory_under_yama(lab, library, program):
    """Open MPI opens a rank to all. The others trust their parent, which must then be common."""
    lab.app(library, program)
    result = lab.run("mpirun ./app", salloc("-N1 -n2")).ok()
    assert result.column("copied") == result.column("received") == ["1", "0"], result
    assert len(set(result.column("parent"))) == 1


@pytest.mark.parametrize("route", ["native", "srun"])
def test_py_spy_can_read_a_rank_under_yama(lab, route):
    lab.write("wait.py", "import time\nprint('asleep', flush=True)\ntime.sleep(600)\n")
    launch = lab.start(f"PATH=$PATH:{CACHE}/py-spy/bin mpirun --route={route} python3 wait.py",
                       salloc("-n1"))
    launch.until_output("asleep")
    assert "wait.py:3" in lab.run(f"instep --stacks {launch.job}").ok().out
    lab.cluster.admin("scancel", "--signal=TERM", launch.job)
    assert launch.wait().status == 143


def figures_of(lab, step):
    names = "State,ExitCode,NTasks,MaxRSS,MaxRSSTask,MaxRSSNode,AveRSS,TotalCPU"
    line = lab.cluster.admin("sacct", "-nP", "--noconvert", "-j", step, "-o", names)
    return "FAILED" in line and dict(zip(names.split(","), line.strip().split("|")))


@pytest.mark.accounting
def test_sacct_has_each_ranks_own_figures_on_the_srun_route(lab):
    """Rank 1 holds 100 MB for some of Slurm's samples, and fails."""
    lab.write("rank", """#!/bin/sh
        [ $SLURM_PROCID = 1 ] || exec sleep 5
        dd if=/dev/zero bs=100M count=1 status=none | { head -c1 >/dev/null && sleep 4; }
        exit 3""", 0o755)
    launch = lab.start("srun ./rank 2>/dev/null; mpirun --route=srun --library=mpich ./rank",
                       salloc(TWO_BY_TWO.options + " --acctg-freq=task=1"))
    job = launch.job
    launch.wait().fails(3, "rank 1")
    bare, ours = (wait_until(lambda: figures_of(lab, f"{job}.{step}"), "the step's record")
                  for step in (0, 1))
    for figures in (bare, ours):
        assert [figures[name] for name in ("ExitCode", "NTasks", "MaxRSSTask", "MaxRSSNode")] == [
            "3:0", "4", "1", "n1"]
    assert int(bare["MaxRSS"]) >= 100 << 20
    assert abs(int(ours["MaxRSS"]) - int(bare["MaxRSS"])) < 8 << 20
    assert int(ours["AveRSS"]) < int(ours["MaxRSS"]) / 2
