"""Every library gives one world, with no flag and no warning."""

import json

import pytest

from rig import LIBRARIES, MPICH, NO_SLURM, OPEN_MPI, salloc, sbatch
from rig.libraries import require_slurms_pmix
from rig.pairings import row
from rig.routes import (ON_SRUN, ROUTES, TWO_BY_TWO, for_libraries, for_routes, srun_serves)

ALL = LIBRARIES.values()


@for_libraries(ALL)
def test_on_two_nodes(lab, library):
    lab.app(library)
    result = lab.run("mpirun --dry-run=json ./app >plan && mpirun ./app", TWO_BY_TWO)
    assert result.on("n1 n1 n2 n2").column("step") == ["0"] * 4
    assert json.loads((lab / "plan").read_text())["route"] == "native"


@for_libraries(filter(srun_serves, ALL))
def test_as_slurms_tasks(lab, library):
    lab.app(library)
    lab.run("mpirun --route=srun ./app", TWO_BY_TWO).on("n1 n1 n2 n2")


@for_libraries([OPEN_MPI, LIBRARIES["ompi5"]])
def test_on_a_slurm_without_pmix_though_the_site_prefers_srun(boot, library):
    lab = boot(pmix="no")
    lab.app(library)
    site = lab.write("site.conf", "route = srun\n")
    result = lab.run("mpirun --explain ./app", TWO_BY_TWO, INSTEP_SITE_CONFIG=str(site))
    assert "lacks the pmix plugin" in result.on("n1 n1 n2 n2", quiet=False).err


@for_libraries(ALL)
def test_where_host_names_differ_from_slurms_names(boot, library):
    lab = boot(host_prefix="host")
    lab.app(library)
    lab.run("mpirun ./app", TWO_BY_TWO).on("host1 host1 host2 host2")


@row(["remote"])
def test_remote_hosts_by_name_or_address(on):
    on.lab.app(on.library)
    result = on.run("mpirun -x TEST_A=b -host n2:1,10.77.0.1:2 -n 3 ./app").on("n2 n1 n1")
    assert result.column("TEST_A") == ["b"] * 3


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
    lab.run(f"SLURM_MPI_TYPE={wrong} mpirun --route=srun ./app", salloc("-N2 -n2")).on("n1 n2")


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


def test_a_pmix_plugin_without_direct_connections(boot):
    """It has no ring fence then, and complains if that is asked for."""
    require_slurms_pmix()
    lab = boot(setup="echo PMIxDirectConn=false >mpi.conf")
    lab.app(OPEN_MPI, "pmix_barrier")
    assert len(lab.run("mpirun --route=srun ./app", salloc("-N2 -n2")).ok().lines) == 2


@for_routes()
def test_a_script_gets_the_library_of_the_program_that_it_wraps(lab, where, library):
    lab.app(library)
    lab.write("wrapper", '#!/bin/sh\nshift; exec "$@"\n', 0o755)
    lab.run("mpirun -n 2 ./wrapper --quiet ./app", where).world(2)
