"""The native route: instep's own PMIx and PMI servers."""

import os

import pytest

from rig import LIBRARIES, MPICH, NO_SLURM, OPEN_MPI, salloc, sbatch
from rig.routes import NATIVE_IN_JOB, SPAWNING, for_libraries, for_routes, table

natively = for_routes(["native", "native-in-job"])


@for_libraries(SPAWNING)
@table("where", {"no slurm": NO_SLURM, "in a job": salloc("-N1 -n4")})
def test_spawn(lab, where, library):
    lab.app(library, "spawner")
    result = lab.run("mpirun --oversubscribe -n 2 ./app spawn 2", where).world(2)
    assert "merged=4" in result.lines
    assert [child["step"] for child in result.records("child")] == result.column("step")
    lab.assert_nothing_left()


@for_libraries(SPAWNING)
def test_spawn_multiple(lab, library):
    lab.app(library, "spawner")
    result = lab.run("mpirun -n 1 ./app spawn_multiple 1", salloc("-N1 -n3")).world(1)
    assert "merged=3" in result.lines
    children = [(child["app"], child["argument"]) for child in result.records("child")]
    assert children == [(0, "first"), (1, "second one")]


@natively
def test_application_numbers(lab, where, library):
    lab.app(library)
    assert lab.run("mpirun -n 1 ./app : -n 1 ./app", where).world(2).column("app") == [0, 1]


def test_a_real_pmi2_client(lab):
    lab.app(LIBRARIES["mpich"], "pmi2_client")
    result = lab.run("mpirun --oversubscribe -n 1 ./app : -n 2 ./app", NO_SLURM).ok(quiet=False)
    assert result.column("size") == [3, 3, 3]
    assert result.column("app") == [0, 1, 1]
    assert result.column("neighbour") == ["from-1", "from-2", "from-0"]
    assert result.column("shared") == ["from-0"] * 3
    assert result.column("mapping") == ["(vector,(0,1,3))"] * 3


@table("message", {
    "not a command": "echo nonsense",
    "an unknown command": "echo cmd=frobnicate",
    "binary": r"printf '\0\377\n'",
    "endless": "tr '\\0' x </dev/zero",
    "a bad pmi-2 length": "echo cmd=init pmi_version=2 pmi_subversion=0; echo '-1    cmd=x;'",
})
def test_a_malformed_pmi_message_ends_the_launch(lab, message):
    lab.write("client", f"#!/bin/bash\n{{ {message}; }} >&$PMI_FD 2>&-\nexec sleep 600\n", 0o755)
    result = lab.run("mpirun --library=mpich -n 1 ./client", NO_SLURM).says("rank 0", "PMI")
    assert 0 < result.status < 128
    lab.assert_nothing_left()


@for_libraries()
def test_the_servers_are_private(boot, library):
    lab = boot(ordinary_user=True)
    lab.app(library)
    launch = lab.start("mpirun -n 2 ./app hold", NO_SLURM, SHOW="PMIX_SERVER_TMPDIR")
    rank, _ = launch.holding(2)
    ours = [line.split()[4] for line in lab.cluster.admin("ss", "-Hlntup").splitlines()
            if f"pid={launch.launcher}," in line or '"instep-agent"' in line]
    assert all(address.startswith(("127.0.0.1:", "[::1]:")) for address in ours), ours
    if library is OPEN_MPI:
        assert ours
        directory = f"{lab.cluster.root}{rank['PMIX_SERVER_TMPDIR']}"
        assert os.stat(directory).st_mode & 0o077 == 0
    launch.release().world(2)


@for_libraries()
def test_from_a_login_node_the_ranks_are_in_a_step_and_its_process_group(lab, library):
    lab.app(library)
    launch = lab.start("mpirun ./app hold", NATIVE_IN_JOB)
    ranks = [lab.cluster.process(rank["pid"]) for rank in launch.holding(2)]
    assert [lab.cluster.step_of(rank.pid) for rank in ranks] == ["0", "0"]
    assert {rank.group for rank in ranks} == {lab.cluster.process(ranks[0].parent).group}
    launch.release().on("n1 n1")


@pytest.mark.parametrize("reason", ["a setting", "no srun"])
def test_in_place(lab, reason):
    lab.app(MPICH)
    prelude = ("INSTEP_IN_PLACE=yes" if reason == "a setting"
               else f"PATH=${{PATH%%:*}}:{lab.workshop.path_without_slurm}")
    launch = lab.start(f"{prelude} mpirun ./app hold", sbatch("-N1 -n2"))
    assert [lab.cluster.step_of(rank["pid"]) for rank in launch.holding(2)] == ["batch", "batch"]
    launch.release().on("n1 n1")
