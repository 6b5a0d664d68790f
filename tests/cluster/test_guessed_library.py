"""A library that was guessed is checked against what the ranks load."""

from rig import LIBRARIES, NO_SLURM, salloc
from rig.routes import table

JOB = salloc("-N2 -n2")


def behind_a_script(lab, where, loaded, used, script="./app"):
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
    assert result.err.count(cure) == 1 and "loaded" in result.err, result
    assert launch(cure).ok(quiet=False).column("size") == [2, 2]


def test_ranks_that_lost_the_wire_up_are_remarked_on(lab):
    result = behind_a_script(lab, NO_SLURM, "mpich", "mpich", "env -i ./app")()
    assert result.says("never joined").column("size") == [1, 1]


def test_a_right_guess_is_silent(lab):
    behind_a_script(lab, JOB, "mpich5", "mpich5")().world(2)


def test_a_program_that_never_starts_mpi_is_no_singleton(lab):
    lab.app(LIBRARIES["mpich"], "report")
    launch = lab.start("mpirun --library=mpich -n 2 sh -c './app hold'", NO_SLURM)
    launch.holding(2)
    launch.until_progress()
    launch.release().world(2)
