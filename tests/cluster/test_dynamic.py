"""Spawning, ports, names and sessions need no flag, on any number of nodes."""

import os
import re
import signal

from rig import LIBRARIES, MPICH, NO_SLURM, OPEN_MPI, SOURCE, salloc
from rig.pairings import row
from rig.routes import SPAWNING, TWO_BY_TWO, for_libraries, table

ONE_NODE = salloc("-N1 -n4")
JOBS = {"one node": ONE_NODE, "two nodes": TWO_BY_TWO}
PLACES = {"no slurm": NO_SLURM, "one node": ONE_NODE, "two nodes": salloc("-N2 -n2")}
OPEN_MPI_5, MPICH_5 = LIBRARIES["ompi5"], LIBRARIES["mpich5"]
SPAWNING_ROUTES = ["native", "native-in-job", "native-nodes", "remote"]
SPAWNING_NAMES = [library.name for library in SPAWNING]


@table("where", JOBS)
@table("script, output", {"pool": ("pool", "385"), "spawn": ("spawn", "4 3")})
def test_mpi4py_spawns_from_an_imported_module(lab, where, script, output):
    lab.write("work.py", (SOURCE / f"tests/cluster/inputs/{script}.py").read_text())
    lab.write("main.py", "import runpy\nrunpy.run_module('wo' + 'rk', None, '__main__', True)\n")
    assert lab.run("mpirun -n 1 python3 main.py", where).ok().lines == [output]


@for_libraries([OPEN_MPI, MPICH_5])
@table("where", JOBS)
def test_a_plugin_spawns(lab, where, library):
    """As R's Rmpi does."""
    lab.app(library, "plugin_host", "host")
    lab.app(library, "spawner.so", "plugin.so")
    lab.app(library, "spawner")
    result = lab.run("mpirun -n 1 ./host ./plugin.so spawn 3", where, SPAWN_PROGRAM="./app")
    assert "merged=4" in result.world(1).lines


@for_libraries([OPEN_MPI, OPEN_MPI_5])
def test_ranks_that_are_dealt_over_the_nodes_spawn_a_larger_world(lab, library):
    lab.app(library, "spawner")
    result = lab.run("mpirun --map-by node -n 2 ./app spawn 3", salloc("-N2 --ntasks-per-node=3"))
    assert "merged=5" in result.on("n1 n2", quiet=False).lines


# In a job, Hydra alone sorts the hosts, and fails at a spawn on one that has no rank yet.
@table("options", {
    "one rank for each node": "-ppn 1 -n 3",
    "a round that is not full": "-ppn 2 -n 5",
    "a list of hosts": "-hosts n1:2,n2:1 -n 3",
    "some of the job's nodes": "-hosts n2,n3 -ppn 2 -n 3",
})
def test_spawned_ranks_go_where_hydra_puts_them(lab, options):
    lab.app(MPICH_5, "spawner")

    def hosts(launcher):
        result = lab.run(f"{launcher} {options} ./app spawn 3", salloc("-N3 --ntasks-per-node=4"))
        return {child["child"]: child["host"] for child in result.ok(quiet=False).records("child")}

    theirs = hosts(MPICH_5.launcher)
    assert len(theirs) == 3 and hosts("mpirun") == theirs


@table("where", {"one node": salloc("-N1 -n2"), "two nodes": salloc("-N2 -n2")})
def test_mpich_spawns_from_a_launch_that_fills_the_job(lab, where):
    lab.app(MPICH_5, "spawner")
    assert "merged=4" in lab.run("mpirun ./app spawn 2", where).world(2, quiet=False).lines


@table("library, where, options, universe", {
    "open mpi": (OPEN_MPI, TWO_BY_TWO, "", 4),
    "open mpi when told": (OPEN_MPI, TWO_BY_TWO, "-usize 300", 300),
    "open mpi 5": (OPEN_MPI_5, TWO_BY_TWO, "", 4),
    "mpich with no job": (MPICH, NO_SLURM, "", -1),
    "mpich when told": (MPICH, NO_SLURM, "-usize 7", 7),
})
def test_the_universe_is_what_the_librarys_launcher_gives(lab, library, where, options, universe):
    lab.app(library)
    result = lab.run(f"mpirun {options} -n 1 ./app", where, SHOW_UNIVERSE="1")
    assert result.world(1).column("universe") == [universe]


@table("where", PLACES)
@table("library, modes", {
    "mpich5": (MPICH_5, ["absent", "publish"]),
    "openmpi": (OPEN_MPI, ["publish", "connect", "join"]),
    "ompi5": (OPEN_MPI_5, ["publish", "connect"]),
})
def test_names_and_ports(lab, where, library, modes):
    lab.app(library, "ports")
    result = lab.run(f"mpirun -n 2 ./app {' '.join(modes)}", where).ok()
    assert sorted(result.lines) == sorted(f"{mode}=ok size=2" for mode in modes * 2)


@table("where", PLACES)
@table("library, sessions", {"mpich5": (MPICH_5, 2), "ompi5": (OPEN_MPI_5, 1)})
def test_sessions(lab, where, library, sessions):
    lab.app(library, "sessions")
    result = lab.run(f"mpirun -n 2 ./app {sessions}", where).ok()
    assert sorted(result.lines) == [f"session={session} size=2 sum=1"
                                    for session in range(sessions) for _ in range(2)]


@for_libraries([OPEN_MPI, MPICH_5])
def test_a_native_spawn_honours_host_wdir_and_path(lab, library):
    for name in ("work", "programs"):
        (lab / name).mkdir()
    lab.app(library, "spawner")
    lab.app(library, "spawner", "programs/child")
    # Open MPI does not pass the key `path` on.
    program = "../programs/child" if library is OPEN_MPI else "child"
    result = lab.run("mpirun --route=native -n 1 ./app spawn 1", ONE_NODE, SPAWN_PROGRAM=program,
                     SPAWN_INFO=f"host=n1 wdir={lab / 'work'} path={lab / 'programs'}").world(1)
    [child] = result.records("child")
    assert (child["host"], child["cwd"]) == ("n1", str(lab / "work"))


@for_libraries(SPAWNING)
def test_a_spawn_on_a_node_without_an_agent_is_in_a_step(lab, library):
    lab.app(library, "spawner")
    result = lab.run("mpirun -n 1 ./app spawn 2", salloc("-N3 -n6"), SPAWN_INFO="host=n3")
    assert "merged=3" in result.on("n1").lines
    assert [(each["host"], each["step"]) for each in result.records("child")] == [("n3", "1")] * 2
    lab.assert_nothing_left()


@for_libraries(SPAWNING)
@table("env, words", {"a stranger": ({"SPAWN_INFO": "host=n3"}, "n3"),
                      "no program": ({"SPAWN_PROGRAM": "./absent"}, "./absent")})
def test_a_spawn_that_fails_says_why_and_names_its_caller(lab, library, env, words):
    lab.app(library, "spawner")
    result = lab.run("mpirun -n 1 ./app spawn 3", TWO_BY_TWO, **env)
    assert re.search(f"MPI_Comm_spawn failed: .*{words}", result.err), result
    failed = re.search(r"rank 0 on n1 (?:aborted with code|exited with status) (\d+)", result.err)
    assert failed and result.status == int(failed[1]) % 256 != 0, result
    assert not result.records("child"), result
    lab.assert_nothing_left()


def test_a_lookup_that_waits_in_vain_times_out(lab):
    lab.app(OPEN_MPI, "pmix_lookup")
    assert lab.run("mpirun ./app", salloc("-N2 -n2")).ok().lines == ["found=1 absent=0"]


@for_libraries([OPEN_MPI, MPICH_5])
def test_spawned_ranks_are_bound(lab, library):
    lab.app(library, "spawner")
    result = lab.run("mpirun --bind-to hwthread -n 1 ./app spawn 1", NO_SLURM).world(1)
    parent, child = (each["cpus"] for each in result.ranks + result.records("child"))
    assert parent != child and {int(parent), int(child)} <= os.sched_getaffinity(0)


def test_intel_mpis_ranks_are_pinned_as_under_its_launcher(lab):
    library = LIBRARIES["impi"]
    lab.app(library)
    theirs, ours = (lab.run(f"{launcher} -n 2 ./app", NO_SLURM).world(2).column("cpus")
                    for launcher in (library.launcher, "mpirun"))
    assert ours == theirs


def spawn_one(on):
    return on.app("spawn 1", "--oversubscribe", "spawner", count=1)


@row(SPAWNING_ROUTES, SPAWNING_NAMES, sanitized=["native-openmpi"])
def test_a_spawned_rank_fails(on):
    on.run(spawn_one(on), CHILD_MODE="exit").fails(3, "spawn")
    on.lab.assert_nothing_running()


@row(SPAWNING_ROUTES, SPAWNING_NAMES)
def test_a_spawned_rank_gets_a_signal_once(on):
    launch = on.start(spawn_one(on), CHILD_MODE="catch")
    launch.until((on.lab / "ticks.100").exists, "the child's start")
    launch.signal(signal.SIGUSR1)
    launch.until_output("caught=", 2)
    launch.until_progress()
    assert launch.release().ok().records("caught") == [
        {"caught": signal.SIGUSR1, "by": rank} for rank in (0, 100)]
