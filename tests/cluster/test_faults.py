"""A failure ends the launch with the first failed rank's status and one message."""

import signal
from pathlib import Path

import pytest

from rig import MPICH, NO_SLURM, salloc
from rig.routes import (HOLD, ON_SRUN, RANK, ROUTES, SRUN, for_libraries, for_routes, last_host,
                        table)


@for_routes(ROUTES)
@table("mode, status, cause", {
    "exit": ("exit 3", 3, "3"),
    "abort": ("abort 7", 7, "MPI_Abort"),
    "segv": ("segv", 139, "SIGSEGV"),
    "unfinalized": ("exit 0", 1, "MPI_Finalize"),
})
def test_a_rank_fails(lab, where, library, mode, status, cause):
    lab.app(library)
    result = lab.run(f"mpirun -n 2 ./app {mode}", where)
    assert result.fails(status, "rank 1", last_host(where), cause).column("size") == [2, 2]
    assert "srun:" not in result.err and "slurmstepd" not in result.err
    if where is SRUN:
        lab.assert_nothing_running()
    else:
        lab.assert_nothing_left()


@table("where", {"srun": SRUN, "no-slurm": NO_SLURM})
def test_a_segment_that_mpich_was_setting_up_is_removed(lab, where):
    """MPICH unlinks these once its ranks have attached. Rank 0 stands still between the two."""
    lab.write("rank.py", """if True:
        import mmap, os, signal, sys, tempfile
        if os.environ["PMI_RANK"] == "1":
            sys.exit(int(open("attached").read()))
        file, _ = tempfile.mkstemp(prefix="mpich_shar_tmp", dir="/dev/shm")
        os.ftruncate(file, 4096)
        segment = mmap.mmap(file, 4096)
        with open("attached", "w") as fifo:
            fifo.write("3")
        signal.pause()
        """)
    result = lab.run("mkfifo attached; mpirun --library=mpich -n 2 python3 rank.py", where)
    result.fails(3, "rank 1")
    assert not [name for name in lab.cluster.scratch_files() if "mpich_shar_tmp" in name]


@for_routes()
def test_a_rank_fails_before_mpi_starts(lab, where, library):
    lab.app(library)
    command = f"mpirun --library={library.family} -n 2 sh -c '[ {RANK} = 0 ] || exit 5; exec ./app'"
    lab.run(command, where).fails(5, "rank 1")
    lab.assert_nothing_running()


@for_routes()
def test_a_rank_is_killed(lab, where, library):
    lab.app(library)
    launch = lab.start("mpirun -n 2 ./app hold", where)
    lab.cluster.signal(launch.holding(2)[1]["pid"], signal.SIGKILL)
    launch.wait().fails(137, "rank 1", last_host(where), "SIGKILL")


def test_a_program_that_one_node_lacks(lab):
    script = """srun -N1 -n1 -w n1 cp /bin/true /var/tmp/app && cp /bin/true /var/tmp/app
                mpirun --library=mpich /var/tmp/app"""
    lab.reusable = False
    lab.run(script, SRUN).fails(127, "/var/tmp/app", "n2")


@for_routes()
@table("command", {"option": "mpirun --timeout 1", "variable": "MPIEXEC_TIMEOUT=1 mpirun"})
def test_timeout(lab, where, library, command):
    lab.run(f"{command} --library={library.family} -n 2 sleep 600", where).fails(110, "1 s")
    lab.assert_nothing_running()


@for_libraries()
@pytest.mark.parametrize("count", [1, 2], ids=["slices", "each the whole job"])
def test_two_launches_at_once_both_run_in_a_job_with_mem(lab, library, count):
    one = f"mpirun --library={library.family} -n {count} sh -c 'echo started; {HOLD}'"
    launch = lab.start(f"{one} & {one} && wait $!", salloc("-N1 -n2 --mem=1000"))
    launch.until_output("started", 2 * count)
    launch.release().ok()


def test_slurm_ends_a_step_for_its_memory(boot):
    lab = boot(conf="JobAcctGatherType=jobacct_gather/linux\nJobAcctGatherFrequency=task=1\n"
                    "JobAcctGatherParams=OverMemoryKill")
    lab.app(MPICH)
    result = lab.run("mpirun ./app hog", salloc("-N2 -n2 --mem=300")).says("memory")
    assert result.status != 0


def memory_group():
    """The caller's memory cgroup, where the machine has the v1 controller."""
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _, controller, path = line.split(":", 2)
        if controller == "memory":
            return Path(f"/sys/fs/cgroup/memory{path}")
    return None


if memory_group():
    def test_the_kernel_kills_a_rank_for_its_memory(boot):
        lab = boot(ordinary_user=False)
        lab.app(MPICH)
        group = memory_group() / f"instep-test-{lab.directory.name}"
        group.mkdir()
        try:
            (group / "memory.limit_in_bytes").write_text("300M")
            (group / "memory.swappiness").write_text("0")
            # The login node has a /sys of its own, with nothing mounted below it.
            result = lab.run(f"""exec unshare --mount bash -ec '
                mount -t tmpfs tmpfs /sys/fs/cgroup; mkdir /sys/fs/cgroup/memory
                mount -t cgroup -o memory memory /sys/fs/cgroup/memory
                echo $$ >{group}/cgroup.procs; mpirun -n 2 ./app hog'""", NO_SLURM)
        finally:
            lab.assert_nothing_running()
            group.rmdir()
        result.fails(137, "rank 1", "memory")


@pytest.fixture
def doomed(boot):
    lab = boot(conf="MessageTimeout=3")
    lab.reusable = False
    return lab


@for_libraries(ON_SRUN)
def test_a_node_dies(doomed, library):
    doomed.app(library)
    cluster = doomed.cluster
    launch = doomed.start("mpirun ./app hold", salloc("-N2 -n2 --no-kill"))
    victims = [launch.holding(2)[1]["pid"]]
    while cluster.process(victims[-1]).name != "slurmstepd":
        victims.append(cluster.process(victims[-1]).parent)
    for pid in [cluster.daemon("slurmd-n2"), *reversed(victims)]:
        cluster.signal(pid, signal.SIGKILL)
    # The controller does this itself after SlurmdTimeout, which is minutes.
    cluster.admin("scontrol", "update", "nodename=n2", "state=down", "reason=dead")
    result = launch.wait().says("lost")
    assert result.status != 0 and "failure on n2" in result.err


@for_libraries(ON_SRUN)
def test_a_rank_helper_is_killed(lab, library):
    lab.app(library)
    launch = lab.start("mpirun ./app hold", SRUN)
    lab.cluster.signal(lab.cluster.process(launch.holding(2)[1]["pid"]).parent, signal.SIGKILL)
    assert launch.wait().status != 0
    lab.assert_nothing_running()


def test_ranks_finish_when_only_their_slurmd_dies(doomed):
    # Shells, since Slurm's plugins need the slurmd for MPI_Finalize.
    launch = doomed.start(f"mpirun --library={ON_SRUN[0].family} "
                          f"sh -c 'echo up; {HOLD}; echo done'", SRUN)
    launch.until_output("up", 2)
    doomed.cluster.signal(doomed.cluster.daemon("slurmd-n2"), signal.SIGKILL)
    assert launch.release().ok(quiet=False).lines == ["up", "up", "done", "done"]


def test_a_failure_ends_the_launch_when_a_slurmd_is_dead(doomed):
    doomed.app(MPICH)
    launch = doomed.start("mpirun ./app hold", SRUN)
    first, _ = launch.holding(2)
    doomed.cluster.signal(doomed.cluster.daemon("slurmd-n2"), signal.SIGKILL)
    doomed.cluster.signal(first["pid"], signal.SIGKILL)
    launch.wait().fails(137, "rank 0")


def test_the_controller_is_down(doomed):
    doomed.app(MPICH)
    launch = doomed.start(f"echo allocated >&2; {HOLD}; : >/dev/stderr; mpirun ./app", SRUN)
    launch.until(lambda: launch.so_far().err, "the allocation")
    doomed.cluster.signal(doomed.cluster.daemon("slurmctld"), signal.SIGKILL)
    launch.release().refused("controller")
