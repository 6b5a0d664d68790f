"""What srun cannot serve goes, with no flag, to the native route or the library's launcher."""

import json
import re

from rig import LIBRARIES, MPICH, NO_SLURM, OPEN_MPI, SOURCE, salloc, sbatch
from rig.libraries import DEBIAN_HAS_OPEN_MPI_4, DEBIAN_HAS_OPEN_MPI_6
from rig.routes import SPAWNING, for_libraries, table

OPEN_MPIS = [library for library in LIBRARIES.values() if library.family == "openmpi"]
INPUTS = SOURCE / "tests/cluster/inputs"
# The nodes are named, since Slurm would pick others while the last test's batch job winds up.
TWO_NODES = "-w n1,n2 --ntasks-per-node=2 -N2"
TWO_BY_TWO = salloc(TWO_NODES)


def steps_of(lab, ranks):
    return [lab.cluster.step_of(rank["pid"]) for rank in ranks]


@for_libraries(OPEN_MPIS)
@table("job, route, hosts", {
    "one node": ("-w n1 -N1 -n2", "native", "n1 n1"),
    "two nodes": (TWO_NODES, "vendor", "n1 n1 n2 n2"),
})
def test_open_mpi_on_a_slurm_without_pmix(boot, library, job, route, hosts):
    lab = boot(pmix="no")
    lab.app(library)
    launch = lab.start("mpirun --dry-run=json ./app >plan && mpirun ./app hold", sbatch(job))
    assert set(steps_of(lab, launch.holding(len(hosts.split())))) == {"0"}
    launch.release().on(hosts)
    assert json.loads((lab / "plan").read_text())["route"] == route


def test_explain_says_why_routes_were_passed_over(boot):
    lab = boot(pmix="no")
    lab.app(OPEN_MPI, "report")
    result = lab.run("mpirun --explain ./app", TWO_BY_TWO).world(4, quiet=False)
    for word in ("vendor", "srun", "pmix", "native"):
        assert word in result.err


@for_libraries(LIBRARIES.values())
def test_each_launcher_runs_our_layout_and_environment(lab, library):
    lab.app(library)
    result = lab.run("ulimit -Sl 64; mpirun --route=vendor -x TEST_A=b -host n2:1,n1:2 -n 3 ./app",
                     TWO_BY_TWO, PMI_RANK="77", PMIX_NAMESPACE="stale")
    assert result.on("n2 n1 n1").column("TEST_A") == ["b"] * 3
    assert 64 * 1024 not in result.column("memlock")
    assert all(step.isdigit() for step in result.column("step"))


@for_libraries(SPAWNING)
@table("where", {"salloc": TWO_BY_TWO, "sbatch": sbatch(TWO_NODES)})
def test_spawn_on_two_nodes(lab, library, where):
    lab.app(library, "spawner")
    # Freed memory is scrambled, so that Open MPI 5's daemon would die of its heap overrun.
    result = lab.run("mpirun -n 1 ./app spawn 3", where, MALLOC_PERTURB_="255", SHOW="LD_PRELOAD")
    result.world(1, quiet=library.name != "ompi5")
    assert "merged=4" in result.lines
    assert "prrte-padding" not in result.out
    assert {child["host"] for child in result.records("child")} == {"n1", "n2"}


# These fill the universe, to which Open MPI 6's launcher adds its own host's cores, with or without
# instep. It then has no slots for that many.
@table("job", {"one node": "-N1 -n4",
               **({} if DEBIAN_HAS_OPEN_MPI_6 else {"two nodes": "-N2 --ntasks-per-node=2"})})
@table("script, output", {"pool": ("pool.py", "385"), "spawn": ("spawn.py", "4 3")})
def test_mpi4py_spawns(lab, job, script, output):
    lab.write(script, (INPUTS / script).read_text())
    assert lab.run(f"mpirun -n 1 python3 {script}", salloc(job)).ok().lines == [output]


# From Open MPI 5, the status may be that of the rank that notices, with or without instep.
@table("library, mode, status", {
    "abort-openmpi": (OPEN_MPI, "abort 7", 7),
    "exit-openmpi": (OPEN_MPI, "exit 3", 3 if DEBIAN_HAS_OPEN_MPI_4 else None),
    "abort-mpich": (MPICH, "abort 7", 7),
    "segv-mpich": (MPICH, "segv", 139),
    "unfinalized-mpich": (MPICH, "exit 0", None),
    **{f"exit-{library}": (library, "exit 3", 3)
       for library in LIBRARIES.values() if library.family != "openmpi"},
})
def test_a_failure_ends_the_launch(lab, library, mode, status):
    lab.app(library)
    # Hydra drops the output that is on its way when a launch is aborted.
    lab.write("logged", '#!/bin/sh\nexec "$@" >>reports\n', 0o755)
    result = lab.run(f"PATH={lab.launcher_directory(library)}:$PATH "
                     f"instep --route=vendor ./logged ./app {mode}", salloc("-N2 -n2"))
    assert (lab / "reports").read_text().count(" size=2 ") == 2, result
    assert result.status == status if status else result.status != 0, result
    lab.assert_nothing_running()


@for_libraries()
def test_remote_hosts_without_slurm(boot, library):
    lab = boot(ordinary_user=False)
    lab.app(library)
    # The lab has no sshd. This enters the node's namespaces, with the bare environment of a login.
    lab.write("remote/ssh", """#!/bin/bash
        while [[ $1 == -* ]]; do shift; done
        exec nsenter --target "$(</run/lab/slurmd-$1.pid)" --mount --uts --ipc --net \\
            env -i PATH=/usr/bin HOME=/ sh -c "${*:2}"
        """, 0o755)
    result = lab.run("PATH=$PWD/remote:$PATH mpirun -host n2,n1 -n 2 ./app", NO_SLURM)
    # prterun warns when ssh has started before it could set its process group a second time.
    result.err = re.sub(r".*plm:ssh: Warning: setpgid.*\n", "", result.err)
    result.on("n2 n1")


def test_an_option_that_only_the_librarys_launcher_has(lab):
    lab.app(MPICH, "report")
    result = lab.run("mpirun --dry-run=json -nameserver n1 ./app", TWO_BY_TWO).ok()
    assert json.loads(result.out)["route"] == "vendor"
