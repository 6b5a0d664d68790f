"""What srun cannot serve goes, with no flag, to the native route or the library's launcher."""

import json
import signal

from rig import LIBRARIES, MPICH, OPEN_MPI, salloc, sbatch
from rig.libraries import DEBIAN_HAS_OPEN_MPI_4
from rig.pairings import row
from rig.routes import HOLD, SPAWNING, for_libraries, table

OPEN_MPIS = [library for library in LIBRARIES.values() if library.family == "openmpi"]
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
    result.world(1, quiet=library is MPICH or (library is OPEN_MPI and DEBIAN_HAS_OPEN_MPI_4))
    assert "merged=4" in result.lines
    assert "prrte-padding" not in result.out
    assert {child["host"] for child in result.records("child")} == {"n1", "n2"}


@for_libraries([OPEN_MPI])
def test_a_rank_can_launch_again(lab, library):
    """Open MPI 4 exports its command line's parameters, which name instep's files and programs."""
    lab.app(library, "report")
    lab.write("rank", "echo left:$OMPI_MCA_orte_fork_agent $OMPI_MCA_plm_rsh_agent\n"
                      "exec mpirun --oversubscribe -n 2 ./app")
    result = lab.run("mpirun --route=vendor -host n2 -n 1 sh rank", salloc("-N2 -n4"))
    assert result.world(2, quiet=False).lines[0] == "left:"


@row(["remote"])
def test_remote_hosts_run_our_layout(on):
    on.lab.app(on.library)
    result = on.run("mpirun -x TEST_A=b -host n2:1,n1:2 -n 3 ./app").on("n2 n1 n1")
    assert result.column("TEST_A") == ["b"] * 3


@for_libraries(OPEN_MPIS)
@table("where, number", {"terminated": (TWO_BY_TWO, signal.SIGTERM),
                         "killed": (TWO_BY_TWO, signal.SIGKILL),
                         "killed on a node": (sbatch(TWO_NODES), signal.SIGKILL)})
def test_the_launchers_files_go_when_mpirun_is_killed(lab, library, where, number):
    lab.app(library)
    launch = lab.start("mpirun --route=vendor ./app hold; " + HOLD, where)
    launch.holding(4)
    launch.signal(number)
    launch.until_gone("app", "instep-agent", "srun")
    launch.release()
    lab.assert_nothing_left(patience=10)


def test_an_option_that_only_the_librarys_launcher_has(lab):
    lab.app(MPICH, "report")
    result = lab.run("mpirun --dry-run=json -nameserver n1 ./app", TWO_BY_TWO).ok()
    assert json.loads(result.out)["route"] == "vendor"
