"""The vendor route: the library's launcher takes mpirun's place, in a cleaned environment."""

import json

from rig import LIBRARIES, MPICH, NO_SLURM, OPEN_MPI, salloc
from rig.routes import for_libraries

JOB = salloc("-N2 -n2")
AS_ROOT = {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}


@for_libraries(LIBRARIES.values())
def test_each_launcher_gets_the_line_without_stale_variables_or_our_options(lab, library):
    lab.app(library)
    result = lab.run("mpirun --route=vendor --grace 5 -n 2 ./app", JOB, PMIX_NAMESPACE="stale",
                     PMI_RANK="77", SHOW="INSTEP_LAUNCH_ID", **AS_ROOT)
    assert result.on("n1 n2", quiet=False).column("INSTEP_LAUNCH_ID") == [None, None]


def test_the_launcher_is_the_very_process_that_was_started(lab):
    lab.app(MPICH)
    launch = lab.start("mpirun --route=vendor -n 2 ./app hold & echo $! >pid; wait $!", NO_SLURM)
    launch.holding(2)
    assert not lab.cluster.named("instep-agent", "instep-rank")
    program = lab.cluster.proc(int((lab / "pid").read_text())) / "exe"
    assert "hydra" in program.readlink().name
    launch.release().world(2)


def test_an_option_that_only_the_librarys_launcher_has(lab):
    lab.app(MPICH, "report")
    result = lab.run("mpirun --dry-run=json -nameserver n1 ./app", JOB).ok(quiet=False)
    assert json.loads(result.says("-nameserver").out)["route"] == "vendor"


def test_our_options_that_are_lost_are_named(lab):
    lab.app(MPICH)
    result = lab.run("mpirun --route=vendor --summary -n 2 ./app", NO_SLURM)
    result.world(2, quiet=False).says("without --summary")


def test_a_variable_without_effect_hands_nothing_over(lab):
    lab.app(OPEN_MPI)
    result = lab.run("mpirun --dry-run=json ./app", JOB, OMPI_MCA_plm_rsh_no_tree_spawn="1",
                     HYDRA_LAUNCHER_EXTRA_ARGS="--external-launcher", I_MPI_PIN_ORDER="spread")
    assert json.loads(result.ok().out)["route"] == "native"
