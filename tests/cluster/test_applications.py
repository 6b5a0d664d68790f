"""Programs and tools that we did not write, on two nodes, checked by their results."""

import re

import pytest

from rig import LIBRARIES, MPICH, NO_SLURM, OPEN_MPI, SOURCE, salloc
from rig.routes import for_libraries, table

INPUTS = SOURCE / "tests/cluster/inputs"
TWO_NODES = salloc("-N2 -n2", OPENBLAS_NUM_THREADS="1")


def copy_inputs(lab, *names):
    for name in names:
        lab.write(name, (INPUTS / name).read_text())


def number_after(label, text):
    found = re.search(label + r"\s*(-?[\d.]+)", text)
    assert found, f"no {label!r} in {text[-3000:]}"
    return float(found[1])


def test_quantum_espresso(lab):
    copy_inputs(lab, "pw.in", "H.gth")
    result = lab.run("mpirun pw.x <pw.in", TWO_NODES).ok(quiet=False)
    assert number_after("MPI processes distributed on", result.out) == 2
    # A hydrogen molecule, in rydbergs, as pw.x gives it when run with no launcher.
    assert number_after(r"!\s+total energy\s+=", result.out) == pytest.approx(-2.260092, abs=1e-4)


def test_hpl(lab):
    copy_inputs(lab, "hpccinf.txt")
    lab.run("mpirun hpcc", TWO_NODES).ok()
    report = (lab / "hpccoutf.txt").read_text()
    assert number_after("CommWorldProcs=", report) == 2
    assert number_after("Success=", report) == 1
    assert re.search(r"\|\|Ax-b\|\|.*PASSED", report)


def test_lammps_reads_a_long_script(lab):
    padding = f"# {'x' * 200}\n" * 6000
    lab.write("in", padding + (INPUTS / "lattice.lmp").read_text())
    result = lab.run("mpirun lmp -log none <in", TWO_NODES).ok()
    assert number_after(r"Loop time of \S+ on", result.out) == 2
    # The energy of an atom in a perfect Lennard-Jones fcc lattice of that density and cutoff.
    assert number_after("energy per atom:", result.out) == pytest.approx(-6.773368, abs=1e-6)


def test_mpi4py(lab):
    lab.write("sum.py", """from mpi4py import MPI
print(MPI.COMM_WORLD.allreduce(MPI.COMM_WORLD.rank + 1), MPI.Get_processor_name())""")
    assert sorted(lab.run("mpirun python3 sum.py", TWO_NODES).ok().lines) == ["3 n1", "3 n2"]


@for_libraries([OPEN_MPI, LIBRARIES["mpich"]])
@pytest.mark.parametrize("wrapper", [
    "env A=b", "time -o /dev/null", "numactl --physcpubind=all", "valgrind -q --tool=none",
    "gdb -batch -readnever -ex run --args"])
def test_the_library_is_found_through_a_wrapper(lab, library, wrapper):
    lab.app(library)
    lab.run(f"mpirun {wrapper} ./app", TWO_NODES).on("n1 n2", quiet=False)


def test_cmake_finds_our_mpiexec_and_the_librarys_compiler(lab):
    for name in ("probe.c", "describe.h", "hold.h", "mpi_library.h"):
        lab.write(name, (SOURCE / "tests/programs" / name).read_text())
    lab.write("CMakeLists.txt", """
        cmake_minimum_required(VERSION 3.20)
        project(user C)
        find_package(MPI REQUIRED)
        add_executable(probe probe.c)
        target_link_libraries(probe MPI::MPI_C)
        enable_testing()
        add_test(NAME two COMMAND ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} 2 ./probe)
        set_tests_properties(two PROPERTIES PASS_REGULAR_EXPRESSION "rank=1 size=2 .* host=n2")
        """)
    lab.run("cmake . && cmake --build . && ctest --output-on-failure", TWO_NODES).ok()
    found = f"MPIEXEC_EXECUTABLE:FILEPATH={lab.workshop.prefix}/libexec/instep/mpiexec"
    assert found in (lab / "CMakeCache.txt").read_text()


# Horovod and CMake projects search the banner for these, in this order.
BANNERS = {"openmpi": ("Open MPI", "OpenRTE"), "mpich": ("MPICH", "HYDRA"),
           "intel": ("Intel(R) MPI",)}


@for_libraries(each for each in LIBRARIES.values() if each.family in BANNERS)
def test_version_names_the_loaded_library_only(lab, library):
    loaded = lab.launcher_directory(library)
    result = lab.run(f"PATH=$PATH:{loaded} mpirun --version", NO_SLURM).ok()
    named = [family for family, words in BANNERS.items() if any(w in result.out for w in words)]
    assert named == [library.family], result


@table("command, text", {
    "PETSc": ("mpiexec -help all", "--oversubscribe"),
    "Gemini3D": ("mpiexec -help", "-n"),
})
def test_help(lab, command, text):
    assert text in lab.run(command, NO_SLURM).ok().out


@table("library, options", {
    "Horovod with Open MPI": (OPEN_MPI, "--allow-run-as-root --tag-output -np 2 -H n1:1,n2:1 "
                              "-bind-to none -map-by slot -mca pml ob1 -mca btl ^openib -x PATH"),
    "Horovod with MPICH": (MPICH, "-l -np 2 -ppn 1 -hosts n1,n2 -map-by slot -genv A=b "
                           "-iface eth0"),
    "DeepSpeed": (MPICH, "-n 2 -ppn 1 -genv A b -genv C=d -hosts n1,n2"),
    "OpenFOAM": (OPEN_MPI, "-np 2 -x FOAM_SETTINGS"),
})
def test_command_lines_that_tools_send(lab, library, options):
    lab.app(library, "report")
    result = lab.run(f"mpirun {options} ./app", TWO_NODES).ok(quiet=False)
    assert sorted(re.findall(r"rank=(\d) size=2 .* host=(\S+)", result.out)) == [
        ("0", "n1"), ("1", "n2")]
