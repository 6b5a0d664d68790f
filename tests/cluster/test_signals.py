"""Signals to the launcher and from scancel reach each rank once, on every route."""

import signal

import pytest

from rig import LOGIN, OPEN_MPI, sbatch, wait_until
from rig.libraries import DEBIAN_HAS_OPEN_MPI_4
from rig.pairings import IN_A_JOB, row
from rig.result import records
from rig.routes import table


def as_ranks_get_it(on, number):
    """Open MPI 4's launcher ends its ranks with SIGTERM, whichever signal it got."""
    is_version_4 = on.library is OPEN_MPI and DEBIAN_HAS_OPEN_MPI_4
    return signal.SIGTERM if is_version_4 else number


def once_each(*numbers):
    return [{"caught": number, "by": rank} for number in sorted(numbers) for rank in (0, 1)]


def caught(launch, count):
    """Lets the ranks finish, once a second copy of a signal would have come."""
    launch.until_output("caught=", count)
    launch.until_progress()
    return launch.release()


@row(sanitized=["native-nodes-openmpi"])
def test_ranks_can_catch_sigterm_and_finish(on):
    launch, _ = on.holding("catch", program="probe", INSTEP_GRACE="600")
    launch.signal(signal.SIGTERM)
    result = caught(launch, 2)
    assert result.status == 0 and result.records("caught") == once_each(signal.SIGTERM), result
    on.lab.assert_nothing_running()


@row(sample=2)
@table("number", {number.name: number for number in (signal.SIGINT, signal.SIGHUP)})
def test_ranks_can_catch_the_other_signals_that_end_a_launch(on, number):
    launch, _ = on.holding("catch", INSTEP_GRACE="600")
    launch.signal(number)
    assert caught(launch, 2).records("caught") == once_each(as_ranks_get_it(on, number))
    on.lab.assert_nothing_running()


@row()
def test_ranks_are_killed_after_the_grace(on):
    launch, _ = on.holding("catch", INSTEP_GRACE="1")
    launch.signal(signal.SIGTERM)
    result = launch.wait()
    assert result.status == 143 and result.records("caught") == once_each(signal.SIGTERM), result
    on.lab.assert_nothing_running()


@row(sample=3)
def test_a_second_interrupt_kills(on):
    launch, _ = on.holding("catch", INSTEP_GRACE="600")
    launch.signal(signal.SIGINT)
    launch.until_output("caught=", 2)
    launch.signal(signal.SIGINT)
    assert launch.wait().status == 130
    on.lab.assert_nothing_running()


@row()
def test_a_terminals_interrupt_reaches_each_rank_once(on):
    """A terminal signals the whole foreground process group, and not the launcher alone."""
    launch = on.start(f"set -m; {on.app('catch', program='report')}", INSTEP_GRACE="600")
    launch.holding(2)
    on.cluster.admin("kill", "-INT", "--", -launch.launcher)
    assert caught(launch, 2).records("caught") == once_each(as_ranks_get_it(on, signal.SIGINT))


@row(sanitized=["remote-mpich"])
def test_user_signals_are_passed_on(on):
    launch, _ = on.holding("catch")
    launch.signal(signal.SIGUSR1)
    launch.signal(signal.SIGUSR2)
    result = caught(launch, 4).world(2)
    assert result.records("caught") == once_each(signal.SIGUSR1, signal.SIGUSR2)


@row(IN_A_JOB)
@pytest.mark.parametrize("tracker", ["cgroup", "linuxproc", "pgid"])
def test_scancel_signals_each_rank_once(on, tracker):
    on.boot(proctrack=tracker)
    if tracker == "linuxproc":  # where a batch script's mpirun is among the job's processes
        on.where = sbatch(on.route.job)
    launch, _ = on.holding("catch", program="probe")
    on.cluster.admin("scancel", "--signal=USR1", launch.job)
    assert caught(launch, 2).world(2).records("caught") == once_each(signal.SIGUSR1)


@row(IN_A_JOB, sample=1)
@table("option, start", {"full": ("--full", "trap : USR1;"), "batch": ("--batch", "exec")})
def test_a_signal_for_the_batch_script_is_passed_on_once(on, option, start):
    script = on.lab.write("job", f"#!/bin/sh\n{start} {on.app('catch')} >>out\n", 0o755)
    on.lab.write("out", "", 0o666)
    on.where = LOGIN
    job = on.run(f"sbatch --parsable {on.route.job} {script}").ok().out.strip()
    wait_until(lambda: len(list(on.lab.directory.glob("ticks.*"))) == 2, "the ranks' start")
    on.cluster.admin("scancel", option, "--signal=USR1", job)
    wait_until(lambda: (on.lab / "out").read_text().count("caught=") >= 2, "the signal", 8)
    (on.lab / "release").touch()
    on.lab.assert_nothing_running()
    assert records((on.lab / "out").read_text(), "caught") == once_each(signal.SIGUSR1)


@row(IN_A_JOB, sample=2)
@pytest.mark.parametrize("tracker", ["cgroup", "linuxproc", "pgid"])
def test_signals_arrive_once_where_proc_hides_other_users(on, tracker):
    on.boot(proctrack=tracker, hidepid=2, ordinary_user=True)
    launch, _ = on.holding("catch")
    on.cluster.admin("scancel", "--signal=USR1", launch.job)
    launch.signal(signal.SIGUSR2)
    result = caught(launch, 4).world(2)
    assert result.records("caught") == once_each(signal.SIGUSR1, signal.SIGUSR2)


@row()
def test_stop_and_continue(on):
    launch, _ = on.holding()
    launch.signal(signal.SIGTSTP)
    launch.until_stopped()
    launch.signal(signal.SIGCONT)
    launch.until_progress()
    launch.release().world(2)


@row()
def test_nothing_outlives_a_killed_launcher(on):
    # The job outlives the launcher, or its end would do the launcher's work.
    launch = on.start(f"{on.app('catch', program='report')}; exec sleep 600")
    launch.holding(2)
    launch.signal(signal.SIGKILL)
    launch.until(lambda: {each.name for each in on.cluster.guests()} <= {
        "sleep", "salloc", "nsenter", "slurmstepd", ".0.wrapper"}, "everything's end")
