"""Which node each rank runs on, and launches of several programs."""

import shlex

from rig import LIBRARIES, MPICH, OPEN_MPI, salloc
from rig.routes import SRUN, TWO_BY_TWO, for_libraries, for_routes, table

THREE_BY_TWO = salloc("-N3 --ntasks-per-node=2")

FILES = {
    "slots": "n3 slots=1\nn1 slots=2\n",
    "counts": "n3:1\nn1:2\n",
    "bare": "n2\nn1\n",
    "mirrored": "n1\nn2\nn2\nn1\n",
    "ranks": "rank 0=n3 slot=0\nrank 1=n1 slot=0\nrank 2=n2 slot=0\n",
}

IN_ANY_DIALECT = {
    "-host": ("-n 2 -host n3,n1", "n3 n1"),
    "-host with slots": ("-n 3 -host n2:2,n3:1", "n2 n2 n3"),
    "-hosts": ("-n 3 -hosts n3:1,n2:2", "n3 n2 n2"),
    "-hostfile": ("-n 3 -hostfile slots", "n3 n1 n1"),
    "-machinefile": ("-n 3 -machinefile counts", "n3 n1 n1"),
    "-f": ("-n 3 -f counts", "n3 n1 n1"),
    "-ppn": ("-ppn 1", "n1 n2 n3"),
    "-perhost": ("-n 4 -perhost 2", "n1 n1 n2 n2"),
    "-pernode": ("-pernode", "n1 n2 n3"),
    "-npersocket": ("-n 2 -npersocket 2 --bind-to none", "n1 n1"),
    "--map-by node": ("-n 5 --map-by node", "n1 n2 n3 n1 n2"),
    "-bynode": ("-n 4 -bynode", "n1 n2 n3 n1"),
    "--map-by slot": ("-n 3 --map-by slot", "n1 n1 n2"),
    "--map-by ppr": ("--map-by ppr:1:node", "n1 n2 n3"),
    "--map-by PE": ("-n 3 --map-by slot:PE=2", "n1 n2 n3"),
    "--rank-by node": ("--map-by slot --rank-by node", "n1 n2 n3 n1 n2 n3"),
    "--rank-by slot": ("-n 4 --map-by node --rank-by slot", "n1 n1 n2 n3"),
    "--rankfile": ("--rankfile ranks", "n3 n1 n2"),
}

IN_ONE_DIALECT = {
    "-N is per node": (OPEN_MPI, "mpirun -N 1", "n1 n2 n3"),
    "-N is the total": (MPICH, "mpirun -N 1", "n1"),
    "-N follows the name": (MPICH, "orterun -N 1", "n1 n2 n3"),
    "a bare name is a whole node": (OPEN_MPI, "mpirun -n 3 -hostfile bare", "n2 n2 n1"),
    "a bare name is one slot": (MPICH, "mpirun -n 3 -hostfile bare", "n2 n1 n2"),
    "repeats merge": (OPEN_MPI, "mpirun -n 4 -hostfile mirrored", "n1 n1 n2 n2"),
    "-ppn wraps": (MPICH, "mpirun -n 4 -ppn 1", "n1 n2 n3 n1"),
    "-rr": (MPICH, "mpirun -n 4 -rr", "n1 n2 n3 n1"),
    "mapping policy": (OPEN_MPI, "OMPI_MCA_rmaps_base_mapping_policy=node mpirun -n 3", "n1 n2 n3"),
    "I_MPI_PERHOST": (MPICH, "I_MPI_PERHOST=1 mpirun --library=intel -n 3", "n1 n2 n3"),
    "HYDRA_HOST_FILE": (MPICH, "HYDRA_HOST_FILE=counts mpirun -n 3", "n3 n1 n1"),
}


def launch(lab, library, command, program="report"):
    lab.app(library, program)
    for name, text in FILES.items():
        lab.write(name, text)
    return lab.run(f"{command} ./app", THREE_BY_TWO)


@for_libraries()
@table("options, hosts", IN_ANY_DIALECT)
def test_in_any_dialect(lab, library, options, hosts):
    launch(lab, library, f"mpirun {options}").on(hosts)


@table("library, command, hosts", IN_ONE_DIALECT)
def test_in_one_dialect(lab, library, command, hosts):
    launch(lab, library, command).on(hosts)


@table("library, options, hosts", {
    "mpich mirrored": (MPICH, "-f mirrored", "n1 n2 n2 n1"),
    "openmpi mirrored": (OPEN_MPI, "--map-by seq -hostfile mirrored", "n1 n2 n2 n1"),
    "mpich cyclic": (MPICH, "-n 4 --map-by node", "n1 n2 n3 n1"),
    "openmpi cyclic": (OPEN_MPI, "-n 4 --map-by node", "n1 n2 n3 n1"),
    "mpich reversed": (MPICH, "-n 3 -f counts", "n3 n1 n1"),
    "openmpi reversed": (OPEN_MPI, "-n 3 -f counts", "n3 n1 n1"),
})
def test_mpi_knows_which_ranks_share_a_node(lab, library, options, hosts):
    launch(lab, library, f"mpirun {options}", "probe").on(hosts)


@table("option", {name: name for name in ("--display-map", "--display-allocation",
                                          "-print-rank-map")})
def test_the_map_is_shown(lab, option):
    result = lab.run(f"mpirun --library=mpich {option} true", SRUN).ok()
    assert "n1" in result.out and "n2" in result.out


@table("option, text", {
    "host file": ("-n 3 -hostfile", "n2 slots=1\nn1 slots=2\n"),
    "machine file": ("-n 3 -f", "n2:1\nn1:2\n"),
    "rank file": ("--rankfile", "rank 0=n2 slot=0\nrank 1=n1 slot=0\nrank 2=n1 slot=1\n"),
    "app file": ("--app", "-np 1 -host n2 ./app\n-np 2 -host n1:2 ./app\n"),
})
def test_files_as_people_save_them(lab, option, text):
    lab.app(OPEN_MPI, "report")
    messy = "\ufeff# a comment\n\n" + text.replace(" ", "\t").replace("n2", "N2.Cluster.example")
    lab.write("file", messy.replace("\n", " \r\n").rstrip())
    program = "" if option == "--app" else "./app"
    lab.run(f"mpirun {option} file {program}", TWO_BY_TWO).on("n2 n1 n1")


@for_libraries(LIBRARIES.values())
def test_two_programs_on_two_nodes(lab, library):
    lab.app(library, name="a")
    lab.app(library, name="b")
    variable = "OMPI_COMM_WORLD_RANK" if library.family == "openmpi" else "PMI_RANK"
    result = lab.run("mpirun -np 1 ./a : -np 3 ./b", TWO_BY_TWO, SHOW=variable).on("n1 n1 n2 n2")
    assert result.column("app") == [0, 1, 1, 1]
    assert result.column(variable) == list("0123")


@for_routes()
@table("options", {"colons": "{0} : {1}", "--app": "--app file", "-configfile": "-configfile file"})
def test_each_program_has_its_own_arguments_directory_and_variables(lab, where, library, options):
    lab.app(library, "report")
    (lab / "sub").mkdir()
    segments = [f"-n 1 -env TEST_A a {lab / 'app'} one",
                f"-n 1 -x TEST_B=b -wdir {lab / 'sub'} {lab / 'app'} two"]
    lab.write("file", "\n".join(segments))
    # Forced onto srun, Open MPI's programs are warned that they share an MPI_APPNUM.
    result = lab.run("mpirun " + options.format(*segments), where)
    assert all("MPI_APPNUM" in line for line in result.world(2, quiet=False).err.splitlines())
    assert result.column("argument") == ["one", "two"]
    assert result.column("cwd") == [str(lab.directory), str(lab / "sub")]
    assert (result.column("TEST_A"), result.column("TEST_B")) == (["a", None], [None, "b"])


def test_each_program_has_its_own_hosts(lab):
    lab.app(OPEN_MPI, "report")
    lab.run("mpirun -n 1 -host n3 ./app : -n 2 -host n1:2 ./app", THREE_BY_TWO).on("n3 n1 n1")


@for_routes()
def test_arguments_arrive_byte_for_byte(lab, where, library):
    awkward = ["", " ", "%t", "%o%%", "a\nb", "'", '"', "\\", "$HOME", "*", "a:b", "-n", "#", "é"]
    arguments = awkward + [str(number) for number in range(5000)] + ["x" * 100_000]
    lab.write("show", '#!/bin/sh\nprintf "%s\\0" "$@" >"got.$NAME"\n', 0o755)
    words = shlex.join(arguments) + " $'\\xff'"
    lab.run(f"mpirun --library={library.family} -n 1 -env NAME a ./show {words} "
            f": -n 1 -env NAME b ./show {words}", where).ok()
    expected = "".join(word + "\0" for word in arguments).encode() + b"\xff\0"
    assert (lab / "got.a").read_bytes() == (lab / "got.b").read_bytes() == expected
