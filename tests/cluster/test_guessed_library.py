"""Behind a script, ranks form one world whichever library instep took them for."""

import time

from rig import LIBRARIES, NO_SLURM, salloc
from rig.libraries import WITH_PMIX_3
from rig.routes import HOLD, for_libraries, table

JOB = salloc("-N2 -n2")
ALL = LIBRARIES | {"pmix3": WITH_PMIX_3}


def behind_a_script(lab, where, loaded, used, script="./app"):
    lab.app(ALL[used])
    lab.write("run.sh", f"#!/bin/sh\n{script}\n", 0o755)
    directory = lab.launcher_directory(ALL[loaded])
    return lab.run(f"PATH={directory}:$PATH instep -n 2 ./run.sh", where)


@table("where, loaded, used", {
    "MPICH 4 under Open MPI": (NO_SLURM, "openmpi", "mpich"),
    "MPICH 5 under Open MPI, in a job": (JOB, "openmpi", "mpich5"),
    "MVAPICH under Open MPI 5, in a job": (JOB, "ompi5", "mvapich4"),
    "Intel MPI under Open MPI, in a job": (JOB, "openmpi", "impi"),
    "Open MPI under Intel MPI, in a job": (JOB, "impi", "openmpi"),
    "Open MPI 5 under MPICH, in a job": (JOB, "mpich5", "ompi5"),
    "Open MPI 5 under Open MPI 4": (NO_SLURM, "openmpi", "ompi5"),
    "Open MPI 4 under Open MPI 5, in a job": (JOB, "ompi5", "openmpi"),
    "PMIx 3 under PMIx 5, in a job": (JOB, "ompi5", "pmix3"),
    "PMIx 5 under PMIx 3, in a job": (JOB, "pmix3", "ompi5"),
    "the right guess": (JOB, "mpich5", "mpich5"),
})
def test_a_program_of_another_library_forms_one_world(lab, where, loaded, used):
    # PMIx 3 remarks that it does not know the later versions' store.
    behind_a_script(lab, where, loaded, used).world(2, quiet=used != "pmix3")


def test_copies_that_are_cut_off_on_purpose_run_alone(lab):
    result = behind_a_script(lab, NO_SLURM, "mpich", "mpich", "env -i ./app")
    assert result.ok().column("size") == [1, 1]


def test_a_serial_tool_may_run_before_the_program(lab):
    script = "[ $PMI_RANK = 1 ] || env -i ./app >/dev/null; ./app"
    behind_a_script(lab, JOB, "mpich5", "mpich5", script).world(2)


@for_libraries([LIBRARIES[name] for name in ("openmpi", "mpich")])
def test_the_agent_sleeps_beside_a_script(lab, library):
    lab.app(library)
    lab.write("run.sh", f"#!/bin/sh\n{HOLD}; ./app\n", 0o755)
    launch = lab.start(f"mpirun --library={library.family} -n 2 ./run.sh", salloc("-N1 -n2"))
    launch.until(lambda: len(lab.cluster.named("run.sh")) >= 2, "the scripts' start")
    [agent] = lab.cluster.named("instep-agent")

    def sleeps_for_a_second():
        before = lab.cluster.number(agent.pid, "voluntary_ctxt_switches")
        time.sleep(1)
        return lab.cluster.number(agent.pid, "voluntary_ctxt_switches") == before

    launch.until(sleeps_for_a_second, "an idle second")
    launch.release().world(2)
