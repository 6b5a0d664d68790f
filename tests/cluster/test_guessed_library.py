"""A library that was guessed is checked against what the ranks load."""

import time

from rig import LIBRARIES, NO_SLURM, salloc
from rig.routes import HOLD, for_libraries, table

JOB = salloc("-N2 -n2")

# On a crowded machine, a program that is over in 20 ms can go unseen.
FOR_A_SECOND = "(sleep 1; touch release) &"


def behind_a_script(lab, where, loaded, used, script=f"{FOR_A_SECOND} ./app hold"):
    lab.app(LIBRARIES[used])
    lab.write("run.sh", f"#!/bin/sh\n{script}\n", 0o755)
    directory = lab.launcher_directory(LIBRARIES[loaded])
    return lambda options="": lab.run(f"PATH={directory}:$PATH instep {options} -n 2 ./run.sh",
                                      where)


@table("where, loaded, used", {
    "MPICH 4 under Open MPI": (NO_SLURM, "openmpi", "mpich"),
    "MPICH 5 under Open MPI, in a job": (JOB, "openmpi", "mpich5"),
    "Intel MPI under Open MPI": (NO_SLURM, "openmpi", "impi"),
    "Open MPI 5 under MPICH, in a job": (JOB, "mpich5", "ompi5"),
})
def test_the_message_names_the_library_and_its_cure_works(lab, where, loaded, used):
    launch = behind_a_script(lab, where, loaded, used)
    cure = f"--library={LIBRARIES[used].family}"
    result = launch()
    assert result.status != 0 and cure in result.err and "loaded" in result.err, result
    assert launch(cure).ok(quiet=False).column("size") == [2, 2]


def test_singletons_fail_unless_they_are_meant(lab):
    launch = behind_a_script(lab, NO_SLURM, "mpich", "mpich", f"{FOR_A_SECOND} env -i ./app hold")
    assert launch().fails(125, "never joined", "--allow-singletons").column("size") == [1, 1]
    assert launch("--allow-singletons").ok().column("size") == [1, 1]


def test_singletons_that_run_on_are_ended(lab):
    behind_a_script(lab, JOB, "mpich5", "ompi5", "./app hold")().fails(125, "--library=openmpi")
    lab.assert_nothing_running()


def test_one_ranks_serial_tool_is_no_fault(lab):
    script = "[ $PMI_RANK = 1 ] || env -i ./app"
    assert behind_a_script(lab, NO_SLURM, "mpich", "mpich", script)().ok().column("size") == [1]


@for_libraries([LIBRARIES[name] for name in ("openmpi", "mpich", "impi")])
def test_the_agent_sleeps_beside_a_script_and_sees_a_late_singleton(lab, library):
    lab.app(library)
    lab.write("run.sh", f"#!/bin/sh\n{HOLD}; mkdir -p late; cd late; {FOR_A_SECOND}"
                        " env -i HOME=$HOME PATH=/usr/bin ../app hold\n", 0o755)
    launch = lab.start(f"mpirun --library={library.family} -n 2 ./run.sh", salloc("-N1 -n2"))
    launch.until(lambda: len(lab.cluster.named("run.sh")) >= 2, "the scripts' start")
    [agent] = lab.cluster.named("instep-agent")

    def sleeps_for_a_second():
        before = lab.cluster.number(agent.pid, "voluntary_ctxt_switches")
        time.sleep(1)
        return lab.cluster.number(agent.pid, "voluntary_ctxt_switches") == before

    launch.until(sleeps_for_a_second, "an idle second")
    launch.release().fails(125, "world of one")


def test_a_right_guess_is_silent(lab):
    behind_a_script(lab, JOB, "mpich5", "mpich5")().world(2)


def test_a_program_that_never_starts_mpi_is_no_singleton(lab):
    lab.app(LIBRARIES["mpich"], "report")
    launch = lab.start("mpirun --library=mpich -n 2 sh -c './app hold'", NO_SLURM)
    launch.holding(2)
    launch.until_progress()
    launch.release().world(2)


def test_a_foreign_program_that_never_starts_mpi_is_no_singleton(lab):
    lab.app(LIBRARIES["mpich"], "report")
    launch = lab.start("mpirun --library=openmpi -n 2 sh -c './app hold'", NO_SLURM)
    launch.holding(2)
    launch.until_progress()
    launch.release().world(2)
