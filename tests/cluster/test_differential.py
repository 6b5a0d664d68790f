"""The same command line under the library's own launcher and under instep."""

import pytest

from rig import MPICH, NO_SLURM, OPEN_MPI, salloc

JOB = salloc("-N3 --ntasks-per-node=2")
FILES = {
    "slots": "n2 slots=2\nn3 slots=1\n",
    "counts": "n3:1\nn1:2\n",
    "mirrored": "n1\nn2\nn2\nn1\n",
    "programs": "-np 1 ./app one\n-np 2 ./app two\n",
    "ranks": "rank 0=localhost slot=1\nrank 1=localhost slot=0\n",
}

# The lab's nodes claim CPUs that do not exist, so CPUs are compared only without Slurm.
IN_A_JOB = {
    OPEN_MPI: [
        "./app", "-np 3 ./app", "-N 1 ./app", "-npernode 2 -np 4 ./app", "-pernode ./app",
        "-np 5 --map-by node ./app", "--map-by ppr:1:node ./app", "-np 4 -bynode ./app",
        "-np 4 --map-by node --rank-by slot ./app", "-np 6 --map-by slot --rank-by node ./app",
        "-np 3 -host n2:2,n3:1 ./app", "-np 2 -host n2,n3 ./app", "-np 3 -hostfile slots ./app",
        "-np 9 --oversubscribe --bind-to none ./app", "-np 2 -x TEST_A=1 -x TEST_OUTER ./app",
        "-np 3 -wdir sub $PWD/app", "-np 1 ./app a : -np 3 -x TEST_B=2 ./app b",
        "--app programs", "-np 1 -host n3 ./probe : -np 2 -host n1:2 ./probe",
    ],
    MPICH: [
        "./app", "-n 3 ./app", "-ppn 1 -n 3 ./app", "-ppn 1 -n 5 ./app", "-ppn 2 -n 3 ./app",
        "-hosts n3,n1 -n 3 ./app", "-hosts n2:2,n1:1 -n 3 ./app", "-f counts -n 3 ./app",
        "-f counts ./app", "-f mirrored -n 4 ./app", "-n 8 ./app", "-n 3 -wdir $PWD/sub $PWD/app",
        "-n 2 -genv TEST_A 1 -env TEST_B=2 ./app", "-n 2 -genvlist TEST_OUTER ./app",
        "-n 2 -envnone ./app", "-n 1 ./app a : -n 3 -env TEST_B 2 ./app b", "-configfile programs",
        "-n 1 ./probe : -n 2 ./probe",
    ],
}
WITHOUT_SLURM = {
    OPEN_MPI: [
        "./app", "-np 1 ./app", "-np 2 ./app", "-np 2 --bind-to none ./app",
        "-np 2 --bind-to core ./app", "-np 2 --bind-to socket ./app",
        "-np 2 --bind-to hwthread ./app", "-np 1 --map-by slot:PE=2 ./app",
        "-np 2 --map-by socket ./app", "-npersocket 1 ./app", "-np 2 --rankfile ranks ./app",
        "-np 2 --use-hwthread-cpus ./app", "-np 1 ./probe : -np 1 ./probe",
    ],
    MPICH: [
        "./app", "-n 2 ./app", "-n 2 -bind-to core ./app", "-n 2 -bind-to socket ./app",
        "-n 1 -bind-to core:2 ./app", "-n 2 -bind-to user:1,0 ./app",
        "-n 2 -bind-to hwthread -map-by core ./app", "-n 1 ./probe : -n 1 ./probe",
    ],
}

HOST_ORDER = "in a job Hydra takes hosts in Slurm's order; instep keeps the order asked for"
WITHHELD = "in a job srun hands Hydra's ranks every variable; instep withholds them as asked"

# (family, arguments): (the fields that differ on purpose, why)
INTENDED = {
    ("openmpi", "-npersocket 1 ./app"): (
        {"cpus"}, "Open MPI 4 binds one or two ranks to cores; instep binds to the socket always"),
    ("mpich", "-hosts n3,n1 -n 3 ./app"): ({"host"}, HOST_ORDER),
    ("mpich", "-hosts n2:2,n1:1 -n 3 ./app"): ({"host"}, HOST_ORDER),
    ("mpich", "-f counts -n 3 ./app"): ({"host"}, HOST_ORDER),
    ("mpich", "-f counts ./app"): ({"host"}, HOST_ORDER),
    ("mpich", "-f mirrored -n 4 ./app"): (
        {"host", "local", "local_rank"},
        "in a job Hydra puts a host's second mention on another node; instep goes back to it"),
    ("mpich", "-n 2 -genvlist TEST_OUTER ./app"): ({"TEST_OTHER"}, WITHHELD),
    ("mpich", "-n 2 -envnone ./app"): ({"TEST_OUTER", "TEST_OTHER"}, WITHHELD),
}

COMPARED = {"rank", "size", "host", "local_rank", "local", "app", "cwd", "argument", "cpus",
            "TEST_A", "TEST_B", "TEST_OUTER", "TEST_OTHER"}


@pytest.mark.parametrize("where, library, arguments", [
    pytest.param(where, library, arguments, id=f"{where.kind} {library} {arguments}")
    for where, lines in ((JOB, IN_A_JOB), (NO_SLURM, WITHOUT_SLURM))
    for library in lines for arguments in lines[library]])
def test_same_launch(lab, where, library, arguments):
    lab.app(library, "report")
    lab.app(library, name="probe")
    (lab / "sub").mkdir()
    for name, text in FILES.items():
        lab.write(name, text)
    fields = COMPARED - ({"cpus"} if where is JOB else set())

    def ranks(launcher):
        result = lab.run(f"{launcher} {arguments}", where, TEST_OUTER="outer", TEST_OTHER="other",
                         OMPI_ALLOW_RUN_AS_ROOT="1", OMPI_ALLOW_RUN_AS_ROOT_CONFIRM="1")
        assert result.ok(quiet=False).ranks, result
        return {field: result.column(field) for field in fields}

    # With Debian 13's PMIx settings, Open MPI's launcher and daemons crash on several programs.
    unset = "PMIX_MCA_mca_base_param_files=/dev/null"
    theirs = ranks(f"{unset} PRTE_MCA_prte_launch_agent='env {unset} prted' PATH=/usr/bin "
                   + library.launcher)
    ours = ranks("mpirun")
    intended, _ = INTENDED.get((library.family, arguments), (set(), ""))
    differing = {field: (theirs[field], ours[field]) for field in fields
                 if theirs[field] != ours[field] and field not in intended}
    assert not differing, "field: (the library's launcher, instep)"
