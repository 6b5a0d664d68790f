"""A failure ends the launch with the first failed rank's status and one message, on every route."""

import shlex
import signal
from contextlib import contextmanager
from pathlib import Path

import pytest

from rig import MPICH, NO_SLURM, CannotRun, salloc
from rig.pairings import BY_THE_LIBRARYS_LAUNCHER, IN_A_JOB, ON_TWO_NODES, row
from rig.routes import HOLD, RANK, SRUN, table

LIBRARY_DAEMONS = ("orted", "prted", "hydra_pmi_proxy")


def assert_ended_cleanly(on):
    # On several nodes, a library whose ranks were killed leaves files of its own.
    if on.route.name in ON_TWO_NODES:
        on.lab.assert_nothing_running()
    else:
        on.lab.assert_nothing_left()


@row(sanitized=["srun-openmpi-abort", "vendor-mpich-segv", "native-mpich-unfinalized"])
@table("mode, status, cause", {
    "exit": ("exit 3", 3, "3"),
    "abort": ("abort 7", 7, "MPI_Abort"),
    "segv": ("segv", 139, "SIGSEGV"),
    "unfinalized": ("exit 0", 1, "MPI_Finalize"),
})
def test_a_rank_fails(on, mode, status, cause):
    result = on.run(on.app(mode))
    assert result.fails(status, "rank 1", on.hosts[1], cause).column("size") == [2, 2]
    for launchers_own in ("srun:", "slurmstepd", "BAD TERMINATION", "Primary job", "prterun"):
        assert launchers_own not in result.err + result.out, result
    assert_ended_cleanly(on)


@row()
def test_a_rank_fails_before_mpi_starts(on):
    on.lab.app(on.library)
    on.run(on.shells(f"[ {RANK} = 0 ] || exit 5; exec ./app")).fails(5, "rank 1")
    on.lab.assert_nothing_running()


@row()
def test_a_rank_is_killed(on):
    launch, ranks = on.holding(program="probe")
    on.cluster.signal(ranks[1]["pid"], signal.SIGKILL)
    launch.wait().fails(137, "rank 1", on.hosts[1], "SIGKILL")


@row(sample=3)
def test_the_other_ranks_can_be_left_to_run_on(on):
    on.lab.app(on.library, "report")
    script = f"[ {RANK} = 0 ] || {{ touch failed; exit 3; }}; ./app hold; echo survived"
    launch = on.start(on.shells(script, "-disable-auto-cleanup -print-all-exitcodes"))
    launch.holding(1)
    launch.until((on.lab / "failed").exists, "the failure")
    for _ in range(5):
        launch.until_progress()
    result = launch.release()
    assert result.status == 3 and "survived" in result.lines, result


@row(sample=2)
def test_an_exit_without_finalizing_can_be_allowed(on):
    on.lab.app(on.library)
    options = "--mca orte_allowed_exit_without_sync 1"
    on.run(on.mpirun(f"{options} ./app exit 0", count=1)).ok(quiet=False)


@row(sanitized=["native-in-job-openmpi"])
def test_timeout(on):
    on.run(on.shells("exec sleep 600", "--timeout 1")).fails(110, "1 s")
    on.lab.assert_nothing_running()


@row(sample=1)
def test_timeout_from_a_variable(on):
    on.run(on.shells("exec sleep 600"), MPIEXEC_TIMEOUT="1").fails(110, "1 s")


@row(ON_TWO_NODES)
def test_a_program_that_one_node_lacks(on):
    on.lab.reusable = False
    on.cluster.admin("cp", "/bin/true", "/var/tmp/app")
    on.cluster.admin_on("n1", "cp", "/bin/true", "/var/tmp/app")
    on.run(on.mpirun("/var/tmp/app")).fails(127, "/var/tmp/app", "n2")


@row()
def test_a_rank_fails_while_the_others_flood_a_reader_that_has_stopped(on):
    script = f"[ {RANK} = 1 ] || exec yes; until [ -e fail ]; do sleep 0.05; done; exit 3"
    launch = on.start(f"set -o pipefail; {on.shells(script)} | {{ {HOLD}; cat >/dev/null; }}")
    launch.until_blocked("yes", 1)
    (on.lab / "fail").touch()
    launch.until_error("rank 1")
    launch.until_gone("yes")
    launch.release().fails(3, "rank 1")


@row(["native"], ["openmpi", "mpich"])
def test_only_what_instep_started_is_signalled(on):
    """A shell makes the reader of >(...) a child of the command that writes to it."""
    reader = f"trap 'echo signalled' TERM; {HOLD}; cat >log; touch closed"
    on.run(f"{on.app('abort 7')} > >({reader})").fails(7, "rank 1")
    (on.lab / "release").touch()
    on.lab.assert_nothing_running()
    assert (on.lab / "closed").exists() and (on.lab / "log").read_text().count(" size=2 ") == 2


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


def test_slurms_record_of_the_step_shows_the_signal(lab):
    lab.app(MPICH)
    script = "mpirun ./app segv; scontrol --details show job $SLURM_JOB_ID"
    assert "DerivedExitCode=0:11" in lab.run(script, salloc("-n1")).says("SIGSEGV").out


# Memory.

def test_slurm_ends_a_step_for_its_memory(boot):
    lab = boot(conf="JobAcctGatherType=jobacct_gather/linux\nJobAcctGatherFrequency=task=1\n"
                    "JobAcctGatherParams=OverMemoryKill")
    lab.app(MPICH)
    result = lab.run("mpirun ./app hog", salloc("-N2 -n2 --mem=300")).says("memory")
    assert result.status != 0


@contextmanager
def memory_limit(lab, megabytes):
    """Gives a function that puts a command in a new memory cgroup, below the caller's."""
    paths = [line.split(":", 2)[2] for line in Path("/proc/self/cgroup").read_text().splitlines()
             if line.split(":")[1] == "memory"]
    if not paths:
        raise CannotRun("this machine lacks the memory controller of cgroup v1")
    group = Path(f"/sys/fs/cgroup/memory{paths[0]}/instep-test-{lab.directory.name}")
    group.mkdir()
    try:
        (group / "memory.limit_in_bytes").write_text(f"{megabytes}M")
        (group / "memory.swappiness").write_text("0")
        # The login node has a /sys of its own, with nothing mounted below it.
        yield lambda command: "exec unshare --mount bash -ec " + shlex.quote(f"""
            mount -t tmpfs tmpfs /sys/fs/cgroup; mkdir /sys/fs/cgroup/memory
            mount -t cgroup -o memory memory /sys/fs/cgroup/memory
            echo $$ >{group}/cgroup.procs; {command}""")
    finally:
        lab.assert_nothing_running()
        group.rmdir()


def test_the_kernel_kills_a_rank_for_its_memory(boot):
    lab = boot(ordinary_user=False)
    lab.app(MPICH)
    with memory_limit(lab, 300) as confined:
        lab.run(confined("mpirun -n 2 ./app hog"), NO_SLURM).fails(
            137, "rank 1", "the limit there is 300.0 MiB", "the largest: rank 1 (")


def test_files_in_memory_fill_the_limit(boot):
    lab = boot(ordinary_user=False)
    lab.reusable = False
    with memory_limit(lab, 100) as confined:
        result = lab.run(confined("mpirun -n 1 cp /dev/zero /dev/shm/file"), NO_SLURM)
        lab.cluster.admin("rm", "/dev/shm/file")
    result.fails(137, "rank 0", "ran out of memory", "/dev/shm, hold")


def test_a_strangers_death_for_memory_is_not_taken_for_a_ranks(boot):
    lab = boot(ordinary_user=False)
    lab.app(MPICH, "report")
    with memory_limit(lab, 20) as confined:
        launch = lab.start("mpirun -n 2 ./app hold", NO_SLURM)
        victim = launch.holding(2)[1]
        assert lab.run(confined("tail /dev/zero"), NO_SLURM).status == 137
        lab.cluster.signal(victim["pid"], signal.SIGKILL)
        result = launch.wait().fails(137, "rank 1", "SIGKILL")
    assert "out of memory" not in result.err.lower(), result


# What stands between mpirun and a rank.

@row(["srun", "vendor", "remote"], sanitized=["srun-mpich"])
def test_a_ranks_helper_is_killed(on):
    launch, _ = on.holding()
    [helper] = [each for each in on.cluster.named("instep-rank")
                if on.cluster.node_of(each.pid) == "n2"]
    on.cluster.signal(helper.pid, signal.SIGKILL)
    result = launch.wait().says("rank 1", "n2")
    assert result.status != 0 and "rank 0" not in result.err, result
    on.lab.assert_nothing_running()


@row([*IN_A_JOB, "remote"])
def test_a_nodes_agent_is_killed(on):
    launch, _ = on.holding()
    [agent] = [each for each in on.cluster.named("instep-agent")
               if on.cluster.node_of(each.pid) == on.hosts[1]]
    on.cluster.signal(agent.pid, signal.SIGKILL)
    assert launch.wait().says(on.hosts[1]).status != 0
    on.lab.assert_nothing_running()


@row(BY_THE_LIBRARYS_LAUNCHER)
def test_a_daemon_of_the_library_is_killed(on):
    launch, _ = on.holding(program="probe")
    daemons = [each for each in on.cluster.named(*LIBRARY_DAEMONS)
               if on.cluster.node_of(each.pid) == "n2"]
    on.cluster.signal(daemons[0].pid, signal.SIGKILL)
    assert launch.wait().says().status != 0
    on.lab.assert_nothing_running()


@row(["srun", "vendor"])
def test_slurm_refuses_the_step(on):
    on.boot(conf="MaxStepCount=1")
    result = on.run(f"srun true; {on.app(program='report')}")
    assert result.says().status != 0 and not result.ranks, result
    assert "limit" in result.err, result
    on.lab.assert_nothing_running()


@row(["remote"], ["openmpi", "ompi5", "impi"])
def test_a_host_cannot_be_reached(on):
    """MPICH's Hydra waits for ever after ssh's message, with or without instep."""
    result = on.run("mpirun -host n1:1,absent:1 -n 2 true")
    assert result.says().status != 0, result
    on.lab.assert_nothing_running()


# Slurm's own parts. These leave the cluster broken.

def doom(on, conf="MessageTimeout=3"):
    on.boot(conf=conf).reusable = False


def step_daemon(cluster, pid):
    return next(each for each in cluster.ancestors(pid) if each.name == "slurmstepd")


@row(["srun", "vendor"])
def test_a_node_dies(on):
    doom(on)
    on.where = salloc(f"{on.route.job} --no-kill")
    launch, _ = on.holding(program="probe")
    victims = [each.pid for each in on.cluster.guests() if on.cluster.node_of(each.pid) == "n2"]
    on.cluster.set_link("n2", "down")
    for pid in [on.cluster.daemon("slurmd-n2"), *victims]:
        on.cluster.kill_if_running(pid)
    # The controller does this itself after SlurmdTimeout, which is minutes.
    on.cluster.admin("scontrol", "update", "nodename=n2", "state=down", "reason=dead")
    assert launch.wait().says("n2").status != 0


@row(IN_A_JOB)
def test_a_nodes_slurmstepd_is_killed(on):
    doom(on)
    launch, ranks = on.holding()
    on.cluster.signal(step_daemon(on.cluster, ranks[1]["pid"]).pid, signal.SIGKILL)
    assert launch.wait().says(on.hosts[1]).status != 0
    launch.until_gone("app")


@row(["srun"])
def test_ranks_finish_when_only_their_slurmd_dies(on):
    # No MPI, since Slurm's plugins need the slurmd for MPI_Finalize.
    doom(on)
    launch, _ = on.holding()
    on.cluster.signal(on.cluster.daemon("slurmd-n2"), signal.SIGKILL)
    launch.release().world(2, quiet=False)


@row(["srun", "vendor"])
def test_a_failure_ends_the_launch_when_a_slurmd_is_dead(on):
    doom(on)
    launch, ranks = on.holding()
    on.cluster.signal(on.cluster.daemon("slurmd-n2"), signal.SIGKILL)
    on.cluster.signal(ranks[0]["pid"], signal.SIGKILL)
    launch.wait().fails(137, "rank 0")


def after_the_controller_gets(on, number, command, before=":"):
    launch = on.start(f"{before}; touch allocated; {HOLD}; {command}")
    launch.until((on.lab / "allocated").exists, "the allocation")
    on.cluster.signal(on.cluster.daemon("slurmctld"), number)
    (on.lab / "release").touch()
    return launch.until_status()


@row(["srun", "vendor"], sample=1)
def test_the_controller_is_down(on):
    doom(on)
    after_the_controller_gets(on, signal.SIGKILL, on.app()).refused("controller")


@row(IN_A_JOB, sample=2)
@pytest.mark.parametrize("launch", ["first", "later"])
def test_timeout_while_the_controller_does_not_answer(on, launch):
    doom(on, "MessageTimeout=100")
    before = on.shells("true") if launch == "later" else ":"
    command = on.shells("true", "--timeout 2")
    after_the_controller_gets(on, signal.SIGSTOP, command, before).fails(110, "2 s")
