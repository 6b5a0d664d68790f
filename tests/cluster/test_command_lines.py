"""Lines of public scripts start the same ranks under instep as under the library's launcher."""

from rig import LIBRARIES, NO_SLURM
from rig.libraries import DEBIAN_HAS_OPEN_MPI_4
from rig.routes import table

LINES = [
    # Open MPI 5 refuses a second --bind-to, and 6 a second -np.
    ("openmpi", "--bind-to core -np 2 " * DEBIAN_HAS_OPEN_MPI_4 + "--bind-to none -np 1 ./app"),
    ("openmpi", "-np 0 ./app"),
    ("openmpi", "-n 2 T=300/app"),
    ("ompi5", "-np 2 -np 1 --output=:raw --append-env 'TEST_A[:]' b ./app"),
    ("mpich5", "-pmi-port -n 2 ./closing ./app"),
    ("impi", "-r ssh -genv I_MPI_PIN 0 -n 2 ./app"),
    ("impi", "--rsh=ssh -genv I_MPI_PIN_PROCESSOR_LIST 1 -n 2 ./app"),
    ("impi", "-genv I_MPI_PIN_PROCESSOR_EXCLUDE_LIST 0 -n 1 ./app"),
]


@table("name, line", {f"{name} {line}": (name, line) for name, line in LINES})
def test_the_same_ranks_on_the_same_cpus(lab, name, line):
    library = LIBRARIES[name]
    (lab / "T=300").mkdir()
    for program in "app", "T=300/app":
        lab.app(library, name=program)
    lab.write("closing", "#!/usr/bin/python3\nimport subprocess, sys\n"
                         "sys.exit(subprocess.call(sys.argv[1:], close_fds=True))\n", 0o755)
    theirs, ours = (
        lab.run(f"{launcher} {line}", NO_SLURM, OMPI_ALLOW_RUN_AS_ROOT="1",
                OMPI_ALLOW_RUN_AS_ROOT_CONFIRM="1").ok(quiet=False)
        for launcher in (library.launcher, "mpirun"))
    is_handed_over = "-pmi-port" in line or "EXCLUDE_LIST" in line
    assert theirs.ranks and ("instep" in ours.err) == is_handed_over, ours
    for field in "rank", "size", "cpus":
        assert ours.column(field) == theirs.column(field), (ours, theirs)
