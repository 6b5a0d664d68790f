"""A library is spared the search for hardware that its node lacks, and chooses as it would have."""

from rig import LIBRARIES, MPICH, NO_SLURM, OPEN_MPI, salloc
from rig.routes import for_libraries, table
from rig.transports import transports

OPEN_MPI_5, INTEL = LIBRARIES["ompi5"], LIBRARIES["impi"]
SHOW = "OMPI_MCA_mtl OMPI_MCA_btl UCX_MEM_EVENTS FI_PROVIDER_PATH"


def given(rank):
    return {name: rank[name] for name in SHOW.split() if name in rank}


@for_libraries(LIBRARIES.values())
@table("where", {"one node": NO_SLURM, "two nodes": salloc("-N2 -n2")})
def test_the_transports_are_the_same(lab, library, where):
    lab.app(library)
    (skipping, said), (probing, unsaid) = (
        transports(lab, library, "mpirun --explain -n 2 ./app", where, INSTEP_SKIP_PROBES=switch)
        for switch in ("yes", "no"))
    assert skipping == probing
    assert " skips " in said.err and " skips " not in unsaid.err


def test_a_node_with_a_fabric_is_left_alone(boot):
    lab = boot(rdma="n2")
    lab.app(OPEN_MPI_5)
    plain, with_fabric = lab.run("mpirun ./app", salloc("-N2 -n2"), SHOW=SHOW).ok(quiet=False).ranks
    assert given(with_fabric) == {} and given(plain) == {
        "OMPI_MCA_mtl": "^psm,psm2,ofi", "OMPI_MCA_btl": "^ofi", "UCX_MEM_EVENTS": "no"}


@table("library, before, name, value", {
    "a variable's exclusions": (OPEN_MPI_5, "OMPI_MCA_btl=^uct", "OMPI_MCA_btl", "^uct,ofi"),
    "a file's exclusions": (OPEN_MPI_5, "mkdir .openmpi; echo 'btl = ^uct' "
                                        ">.openmpi/mca-params.conf;", "OMPI_MCA_btl", "^uct,ofi"),
    "named components": (OPEN_MPI_5, "OMPI_MCA_btl=self,sm", "OMPI_MCA_btl", "self,sm"),
    "a provider": (OPEN_MPI_5, "FI_PROVIDER=tcp", "OMPI_MCA_btl", None),
    "UCX's file": (MPICH, "echo UCX_MEM_EVENTS=y >ucx.conf;", "UCX_MEM_EVENTS", None),
    "Intel's provider": (INTEL, "I_MPI_OFI_PROVIDER=tcp", "FI_PROVIDER_PATH", None),
})
def test_what_somebody_chose_wins(lab, library, before, name, value):
    lab.app(library)
    assert lab.run(f"{before} mpirun -n 1 ./app", NO_SLURM, SHOW=name).world(1).column(name) == [
        value]


@table("command", {"a script": "./run.sh ./app", "env": "env A=1 ./app"})
def test_a_wrapper_may_choose_for_itself(lab, command):
    lab.app(MPICH)
    lab.write("run.sh", '#!/bin/sh\nexec "$@"\n', 0o755)
    assert given(lab.run(f"mpirun -n 1 {command}", NO_SLURM, SHOW=SHOW).world(1).ranks[0]) == {}


def test_a_job_that_python_submits_does_not_take_the_settings_to_a_fabric(boot):
    lab = boot(rdma="n2")
    lab.app(OPEN_MPI)
    lab.write("submit.py", """if True:
        import os, subprocess
        assert "psm2" in os.environ["OMPI_MCA_mtl"]
        subprocess.run("sbatch -Q --wait -w n2 -n1 -o out --wrap".split() + ["mpirun ./app"])""")
    result = lab.run("mpirun -n 1 python3 submit.py && cat out", salloc("-w n1 -n1"), SHOW=SHOW,
                     OMPI_MCA_mtl="^ofi")
    assert given(result.on("n2").ranks[0]) == {"OMPI_MCA_mtl": "^ofi"}


def test_mpichs_ranks_are_given_their_nodes_topology(lab):
    lab.write("client", """#!/bin/bash
        echo cmd=get key=PMI_hwloc_xmlfile >&$PMI_FD; read reply <&$PMI_FD
        grep -c '<topology' "${reply##*value=}\"""", 0o755)
    assert lab.run("mpirun --library=mpich -n 2 ./client", NO_SLURM).ok().lines == ["1", "1"]
    lab.assert_nothing_left()


def test_open_mpis_ranks_are_given_it_too(lab):
    lab.app(OPEN_MPI_5)
    result = lab.run("mpirun -n 2 --mca hwloc_base_verbose 3 ./app", NO_SLURM).world(2, quiet=False)
    assert "get_topology" in result.err and "discovering topology" not in result.err, result
