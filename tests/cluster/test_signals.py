"""Signals to the launcher and from scancel reach each rank once."""

import signal

import pytest

from rig import MPICH, sbatch
from rig.routes import BOTH, ON_SRUN, ROUTES, for_routes, table


def by_name(*numbers):
    return table("number", {number.name: number for number in numbers})


def start_catching(lab, where, library, **env):
    lab.app(library)
    launch = lab.start("mpirun -n 2 ./app catch", where, **env)
    launch.holding(2)
    return launch


def once_each(*numbers):
    return [{"caught": number, "by": rank} for number in sorted(numbers) for rank in (0, 1)]


@for_routes()
@by_name(signal.SIGTERM, signal.SIGINT, signal.SIGHUP)
def test_ranks_can_catch_the_signal_and_finish(lab, where, library, number):
    launch = start_catching(lab, where, library, INSTEP_GRACE="600")
    launch.signal(number)
    launch.until_output("caught=", 2)
    launch.until_progress()
    assert launch.release().records("caught") == once_each(number)
    lab.assert_nothing_running()


@for_routes()
def test_ranks_are_killed_after_the_grace(lab, where, library):
    launch = start_catching(lab, where, library, INSTEP_GRACE="1")
    launch.signal(signal.SIGTERM)
    result = launch.wait()
    assert result.status == 143 and result.records("caught") == once_each(signal.SIGTERM)
    lab.assert_nothing_running()


@for_routes()
def test_a_second_interrupt_kills(lab, where, library):
    launch = start_catching(lab, where, library, INSTEP_GRACE="600")
    launch.signal(signal.SIGINT)
    launch.until_output("caught=", 2)
    launch.signal(signal.SIGINT)
    assert launch.wait().status == 130
    lab.assert_nothing_running()


@for_routes(libraries=[MPICH])
def test_a_terminals_interrupt_reaches_each_rank_once(lab, where, library):
    """A terminal signals the whole foreground process group, and not the launcher alone."""
    lab.app(library)
    launch = lab.start("set -m; mpirun -n 2 ./app catch", where, INSTEP_GRACE="600")
    launch.holding(2)
    lab.cluster.admin("kill", "-INT", "--", -launch.launcher)
    launch.until_output("caught=", 2)
    launch.until_progress()
    assert launch.release().records("caught") == once_each(signal.SIGINT)


@for_routes(ROUTES)
def test_user_signals_are_passed_on(lab, where, library):
    launch = start_catching(lab, where, library)
    launch.signal(signal.SIGUSR1)
    launch.signal(signal.SIGUSR2)
    launch.until_output("caught=", 4)
    launch.until_progress()
    result = launch.release().world(2)
    assert result.records("caught") == once_each(signal.SIGUSR1, signal.SIGUSR2)


# Not the vendor route: the signal kills the daemons of Open MPI 6, with or without instep.
@table("where, library", {
    **{f"srun-{library}": (sbatch("-N2 -n2"), library) for library in ON_SRUN},
    **{f"native-{library}": (ROUTES["native-in-job"], library) for library in BOTH},
})
@pytest.mark.parametrize("tracker", ["cgroup", "linuxproc", "pgid"])
def test_scancel_signals_each_rank_once(boot, tracker, where, library):
    lab = boot(proctrack=tracker)
    launch = start_catching(lab, where, library)
    lab.cluster.admin("scancel", "--signal=USR1", launch.job)
    launch.until_output("caught=", 2)
    launch.until_progress()
    assert launch.release().world(2).records("caught") == once_each(signal.SIGUSR1)


@for_routes(ROUTES)
def test_stop_and_continue(lab, where, library):
    launch = start_catching(lab, where, library)
    launch.signal(signal.SIGTSTP)
    launch.until_stopped()
    launch.signal(signal.SIGCONT)
    launch.until_progress()
    launch.release().world(2)


@for_routes(ROUTES)
def test_no_rank_outlives_a_killed_launcher(lab, where, library):
    lab.app(library)
    # The job outlives the launcher, or its end would do the launcher's work.
    launch = lab.start("mpirun -n 1 ./app catch : -n 1 ./app catch; exec sleep 600", where)
    launch.holding(2)
    launch.signal(signal.SIGKILL)
    launch.until(lambda: not {"app", "instep-rank", "srun"} & {
        each.name for each in lab.cluster.guests()}, "the ranks' end")
