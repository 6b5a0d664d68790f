"""A failure ends the launch with the first failed rank's status and one message, on every route."""

import shlex
import signal
from contextlib import contextmanager
from pathlib import Path

import pytest

from rig import MPICH, NO_SLURM, CannotRun, salloc
from rig.pairings import IN_A_JOB, ON_TWO_NODES, ROUTES, row
from rig.routes import HOLD, RANK, table

NATIVE = [name for name in ROUTES if name != "srun"]


def assert_ended_cleanly(on):
    # Under Slurm's plugins, a library whose ranks were killed leaves files of its own.
    if on.route.name == "srun":
        on.lab.assert_nothing_running()
    else:
        on.lab.assert_nothing_left()


FAILURES = {
    "exit": ("exit 3", 3, "3"),
    "abort": ("abort 7", 7, "MPI_Abort"),
    "segv": ("segv", 139, "SIGSEGV"),
    "unfinalized": ("exit 0", 1, "MPI_Finalize"),
}


@row(NATIVE, sanitized=["native-nodes-openmpi-abort", "native-nodes-mpich-segv",
                        "native-mpich-unfinalized"])
@table("mode, status, cause", FAILURES)
def test_a_rank_fails(on, mode, status, cause):
    assert_names_the_failure(on, mode, status, cause)


@row(["srun"], ["mpich", "mpich5", "mvapich4", "impi"], sanitized=["srun-mpich-abort"])
@table("mode, status, cause", FAILURES)
def test_a_rank_fails_under_slurms_pmi2(on, mode, status, cause):
    assert_names_the_failure(on, mode, status, cause)


@row(["srun"], ["openmpi", "ompi5"])
def test_an_aborts_code_outlasts_slurms_pmix(on):
    """The plugin kills the step, and with it those that could name the rank."""
    assert on.run(on.app("abort 7")).fails(7).column("size") == [2, 2]
    on.lab.assert_nothing_running()


def assert_names_the_failure(on, mode, status, cause):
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
    launch = on.start(on.shells(script, "-disable-auto-cleanup -print-all-exitcodes"),
                      REPORT_WITHOUT_MPI="1")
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


@row(libraries=["openmpi", "ompi5", "mpich", "mpich5"])
def test_a_rank_fails_while_the_others_flood_a_reader_that_has_stopped(on):
    script = f"[ {RANK} = 1 ] || exec yes; until [ -e fail ]; do sleep 0.05; done; kill $$"
    launch = on.start(f"set -o pipefail; {on.shells(script)} | {{ {HOLD}; cat >/dev/null; }}")
    launch.until_blocked("yes", 1)
    (on.lab / "fail").touch()
    launch.until_error("rank 1")
    launch.until_gone("yes")
    launch.release().fails(143, "rank 1")


@row(["native"], ["openmpi", "mpich"])
def test_only_what_instep_started_is_signalled(on):
    """A shell makes the reader of >(...) a child of the command that writes to it."""
    reader = f"trap 'echo signalled' TERM; {HOLD}; cat >log; touch closed"
    on.run(f"{on.app('abort 7')} > >({reader})").fails(7, "rank 1")
    (on.lab / "release").touch()
    on.lab.assert_nothing_running()
    assert (on.lab / "closed").exists() and (on.lab / "log").read_text().count(" size=2 ") == 2


def test_slurms_record_of_the_step_shows_the_signal(lab):
    lab.app(MPICH)
    script = "mpirun ./app segv; scontrol --details show job $SLURM_JOB_ID"
    assert "DerivedExitCode=0:11" in lab.run(script, salloc("-n1")).says("SIGSEGV").out


# Memory.

def test_slurm_ends_a_step_for_its_memory(boot):
    lab = boot(conf="JobAcctGatherType=jobacct_gather/linux\nJobAcctGatherFrequency=task=1\n"
                    "JobAcctGatherParams=OverMemoryKill")
    lab.app(MPICH)
    lab.run("mpirun ./app hog", salloc("-N2 -n2 --mem=300")).fails(137, "memory")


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
            137, "rank 1", "the limit there is 300.0 MiB", "the largest were rank 1 (")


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

@row(["srun"], sanitized=["srun-mpich"])
def test_a_ranks_helper_is_killed(on):
    launch, _ = on.holding()
    [helper] = [each for each in on.cluster.named("instep-rank")
                if on.cluster.node_of(each.pid) == "n2"]
    on.cluster.signal(helper.pid, signal.SIGKILL)
    result = launch.wait().fails(137, "rank 1", "n2")
    assert "rank 0" not in result.err, result
    on.lab.assert_nothing_running()


@row([*IN_A_JOB, "remote"])
def test_a_nodes_agent_is_killed(on):
    launch, _ = on.holding()
    [agent] = [each for each in on.cluster.named("instep-agent")
               if on.cluster.node_of(each.pid) == on.hosts[1]]
    on.cluster.signal(agent.pid, signal.SIGKILL)
    launch.wait().fails(137, on.hosts[1])
    on.lab.assert_nothing_running()


@row(["srun", "native-nodes"])
def test_slurm_refuses_the_step(on):
    on.boot(conf="MaxStepCount=1")
    result = on.run(f"srun true; {on.app(program='report')}")
    assert not result.fails(125).ranks, result
    assert "limit" in result.err, result
    on.lab.assert_nothing_running()


@row(["remote"])
def test_a_host_cannot_be_reached(on):
    on.run("mpirun -host n1:1,absent:1 -n 2 true").fails(125, "could not start on absent")
    on.lab.assert_nothing_running()


# Slurm's own parts. These leave the cluster broken.

def doom(on, conf="MessageTimeout=3"):
    on.boot(conf=conf).reusable = False


def step_daemon(cluster, pid):
    return next(each for each in cluster.ancestors(pid) if each.name == "slurmstepd")


@row(["srun", "native-nodes"])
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
    launch.wait().fails(137, "n2")


@row(IN_A_JOB)
def test_a_nodes_slurmstepd_is_killed(on):
    doom(on)
    launch, ranks = on.holding()
    on.cluster.signal(step_daemon(on.cluster, ranks[1]["pid"]).pid, signal.SIGKILL)
    launch.wait().fails(137, on.hosts[1])
    launch.until_gone("app")


@row(["native-nodes"])
def test_ranks_finish_when_only_their_slurmd_dies(on):
    doom(on)
    launch, _ = on.holding(program="probe")
    on.cluster.signal(on.cluster.daemon("slurmd-n2"), signal.SIGKILL)
    launch.release().world(2, quiet=False)


@row(["srun", "native-nodes"])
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


@row(["srun", "native-nodes"], sample=1)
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
