"""A program that loads two MPIs, and one that is built for the standard ABI."""

import json
import subprocess

from rig import LIBRARIES, MPICH, NO_SLURM, OPEN_MPI, SOURCE, salloc
from rig.cluster import CACHE, SYSTEM_PATH
from rig.routes import for_libraries, table

SOLVER = """#include <mpi.h>
int solve(void) { int size; return MPI_Comm_size(MPI_COMM_WORLD, &size); }"""
PROGRAM = """#include <mpi.h>
int solve(void);
int main(int argc, char** argv) {
  MPI_Init(0, 0);
  if (argc > 1) solve();
  return MPI_Finalize();
}"""


def build(lab, compiler, output, source, *flags):
    lab.write("source.c", source)
    subprocess.run([compiler[0], "-Wl,--no-as-needed", "source.c", *compiler[1:], *flags, "-o",
                    output], cwd=lab.directory, check=True,
                   env={"PATH": SYSTEM_PATH, "HOME": str(lab.directory)})


def build_with_solver(lab, solvers_library):
    build(lab, solvers_library.compiler, "libsolver.so", SOLVER, "-shared", "-fPIC")
    build(lab, OPEN_MPI.compiler, "app", PROGRAM, "-L.", "-lsolver", f"-Wl,-rpath,{lab.directory}")


def test_a_solver_that_was_built_with_another_mpi(lab):
    build_with_solver(lab, MPICH)
    result = lab.run("mpirun ./app solve", salloc("-N2 -n2"))
    doctor = lab.run("instep --doctor ./app", NO_SLURM)
    assert (result.status, doctor.status) == (139, 1), result
    for text in (result.err, doctor.out):
        [open_mpi] = [line for line in text.splitlines() if "app loads Open MPI" in line]
        [mpich] = [line for line in text.splitlines() if "libsolver.so loads MPICH" in line]
        assert "libmpi" in open_mpi and "libmpi" in mpich
    lab.run("mpirun ./app", salloc("-N2 -n2")).ok()


def test_a_solver_that_was_built_with_the_same_mpi_is_not_blamed(lab):
    build_with_solver(lab, OPEN_MPI)
    result = lab.run("mpirun sh -c './app solve; exit 3' ./app", salloc("-N2 -n2")).fails(3)
    assert "libsolver" not in result.err + lab.run("instep --doctor ./app", NO_SLURM).out


@for_libraries([LIBRARIES["mpich5"], LIBRARIES["impi"]])
@table("where", {"two nodes": salloc("-N2 -n2"), "no slurm": NO_SLURM})
def test_the_standard_abi_is_known_by_the_library_that_provides_it(lab, library, where):
    """One program, for which LD_LIBRARY_PATH chooses the MPI."""
    prefix = CACHE / "mpi/mpich5"
    source = (SOURCE / "tests/programs/probe.c").read_text()
    build(lab, ["gcc", "-DMPI_ABI", f"-I{prefix}/include", f"-I{SOURCE}/tests/programs",
                f"-L{prefix}/lib", "-lmpi_abi"], "app", source)
    result = lab.run("mpirun --dry-run=json -n 2 ./app >plan && mpirun -n 2 ./app", where,
                     LD_LIBRARY_PATH=str(CACHE / "mpi" / library.name / "lib"))
    assert json.loads((lab / "plan").read_text())["library"]["family"] == library.family
    result.world(2)


def test_ranks_of_the_standard_abi_form_their_world_behind_a_script(lab):
    prefix = CACHE / "mpi/mpich5"
    build(lab, ["gcc", "-DMPI_ABI", f"-I{prefix}/include", f"-I{SOURCE}/tests/programs",
                f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib", "-lmpi_abi"], "hidden",
          (SOURCE / "tests/programs/probe.c").read_text())
    lab.write("wrapper", '#!/bin/sh\nname=hid; exec "./${name}den"\n', 0o755)
    lab.run("mpirun ./wrapper", salloc("-N2 -n2")).on("n1 n2")
