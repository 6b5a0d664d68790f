"""Every library gives one world, with no flag and no warning."""

import json

import pytest

from rig import LIBRARIES, MPICH, NO_SLURM, OPEN_MPI, CannotRun, salloc, sbatch
from rig.libraries import DEBIAN_HAS_OPEN_MPI_4, require_slurms_pmix
from rig.routes import (ON_SRUN, ROUTES, TWO_BY_TWO, for_libraries, for_routes, srun_serves)

ALL = LIBRARIES.values()


@for_libraries(ALL)
def test_on_two_nodes(lab, library):
    lab.app(library)
    result = lab.run("mpirun --dry-run=json ./app >plan && mpirun ./app", TWO_BY_TWO)
    assert result.on("n1 n1 n2 n2").column("step") == ["0"] * 4
    route = json.loads((lab / "plan").read_text())["route"]
    assert route == ("srun" if srun_serves(library) else "vendor")


@for_libraries(ALL)
def test_without_slurm(lab, library):
    lab.app(library)
    # Freed memory is overwritten, so that using it after a library's finalize shows.
    lab.run("mpirun -n 2 ./app", NO_SLURM, MALLOC_PERTURB_="165").on("login login")
    lab.assert_nothing_left()


@for_libraries(ALL)
def test_natively_in_a_step(lab, library):
    lab.app(library)
    result = lab.run("mpirun --route=native ./app", salloc("-N1 -n3"))
    assert result.on("n1 n1 n1").column("step") == ["0"] * 3


@for_libraries(ALL)
def test_on_a_login_node_outside_any_job(lab, library):
    lab.app(library, "report")
    lab.run("mpiexec -n 2 ./app").on("login login")
    assert lab.cluster.admin("squeue", "--noheader", "--states=running,pending") == ""


@for_libraries()
def test_an_ordinary_user_in_a_batch_script(boot, library):
    lab = boot(ordinary_user=True)
    lab.app(library)
    lab.run("mpirun ./app", sbatch("-N3 --ntasks-per-node=1")).on("n1 n2 n3")


@for_libraries(ON_SRUN)
def test_the_sites_default_plugin_does_not_decide(boot, library):
    wrong = "pmi2" if library is OPEN_MPI else "none"
    lab = boot(conf="MpiDefault=pmi2")
    lab.app(library)
    lab.run(f"SLURM_MPI_TYPE={wrong} mpirun ./app", salloc("-N2 -n2")).on("n1 n2")


@for_routes()
def test_ranks_get_only_their_own_librarys_variables(lab, where, library):
    lab.app(library, "report")
    result = lab.run("mpirun -n 2 ./app", where, SHOW="OMPI_COMM_WORLD_SIZE MPI_LOCALNRANKS")
    absent = "MPI_LOCALNRANKS" if library is OPEN_MPI else "OMPI_COMM_WORLD_SIZE"
    assert result.world(2).column(absent) == [None, None]


@for_routes()
def test_a_script_gets_the_library_that_is_loaded(lab, where, library):
    lab.app(library, name="hidden")
    lab.write("wrapper", '#!/bin/sh\nname=hid; exec "./${name}den"\n', 0o755)
    loaded = lab.launcher_directory(library)
    lab.run(f"PATH=${{PATH%%:*}}:{loaded}:$PATH mpirun -n 2 ./wrapper", where).world(2)


@pytest.mark.parametrize("name", ["mpiexec", "mpiexec.hydra", "orterun", "prterun", "instep"])
def test_every_name_launches(lab, name):
    lab.app(MPICH, "report")
    lab.run(f"{name} -np 2 ./app", ROUTES["srun"]).on("n1 n2")


@for_routes(libraries=[OPEN_MPI])
def test_a_pmix_fence_waits_for_every_rank(lab, where, library):
    lab.app(library, "pmix_barrier")
    assert lab.run("mpirun -n 2 ./app", where).ok().lines == ["early=0"] * 2


@pytest.mark.parametrize("name", ["openmpi", "ompi5"])
def test_a_pmix_plugin_without_direct_connections(boot, name):
    """It has no ring fence then, and complains if that is asked for."""
    require_slurms_pmix()
    lab = boot(setup="echo PMIxDirectConn=false >mpi.conf")
    lab.app(LIBRARIES[name])
    lab.run("mpirun ./app", salloc("-N3 -n3")).on("n1 n2 n3")


@pytest.mark.parametrize("hosts", ["n2:1,n3:2", "n3:1,n1:1"])
def test_a_launch_on_some_of_the_nodes_forms_its_world(lab, hosts):
    """Without direct connections, the plugin's hang comes every time."""
    require_slurms_pmix()
    if not DEBIAN_HAS_OPEN_MPI_4:
        raise CannotRun("without them, the plugin's fence crashes later versions of Open MPI")
    lab.app(OPEN_MPI)
    lists = ["SLURM_JOB_NODELIST", "SLURM_NODELIST"]
    result = lab.run(f"mpirun --route=srun -host {hosts} ./app",
                     salloc("-N3 --ntasks-per-node=2"),
                     SLURM_PMIX_DIRECT_CONN="false", SHOW=" ".join(lists))
    ranks = sum(int(host[-1]) for host in hosts.split(","))
    result.world(ranks)
    assert {value for name in lists for value in result.column(name)} == {"n[1-3]"}


@for_routes()
def test_a_script_gets_the_library_of_the_program_that_it_wraps(lab, where, library):
    lab.app(library)
    lab.write("wrapper", '#!/bin/sh\nshift; exec "$@"\n', 0o755)
    lab.run("mpirun -n 2 ./wrapper --quiet ./app", where).world(2)
