"""Ordinary jobs on nodes as sites have them: with hardware threads, GPUs, strict settings, and host
names that are not the nodes' names."""

import os
import re
import resource
import signal

import pytest

from rig import LIBRARIES, MPICH, OPEN_MPI, salloc, sbatch
from rig.pairings import IN_A_JOB, row
from rig.routes import HOLD, TWO_BY_TWO, for_libraries, table

# Ranks are placed on the node that Slurm claims to have, and say where.
BINDINGS = "orterun --report-bindings"


@pytest.fixture
def large(boot):
    lab = boot(nodes=1, cpus=128, threads=2)
    lab.app(OPEN_MPI, "report")
    return lab


def start_on_claimed_cpus(lab, script, job):
    return lab.start(f"export HWLOC_SYNTHETIC='{lab.cluster.shape.synthetic_topology}'; {script}",
                     salloc(job))


def assert_apart(bindings):
    assert sum(map(len, bindings)) == len(set().union(*bindings)), bindings


@table("job, options, ranks, least_threads", {
    "tasks per node": ("-N1 --exclusive --ntasks-per-node=6", "", 6, 20),
    "an odd number of cpus": ("-N1 -n3 -c3", "", 3, 3),
    "a count": ("-N1 --exclusive", "-np 6", 6, 20),
})
def test_shares_that_are_not_whole_cores(large, job, options, ranks, least_threads):
    result = start_on_claimed_cpus(large, f"{BINDINGS} {options} ./app", job).wait()
    bindings = result.world(ranks, quiet=False).bindings
    assert len(bindings) == ranks and min(map(len, bindings)) >= least_threads, result
    assert_apart(bindings)


@pytest.mark.parametrize("option", ["--hint=nomultithread", "--threads-per-core=1"])
def test_one_thread_of_each_core(large, option):
    result = start_on_claimed_cpus(large, f"{BINDINGS} ./app", f"-n2 -c4 {option}").wait()
    cores = [{cpu // 2 for cpu in each} for each in result.world(2, quiet=False).bindings]
    assert [len(each) for each in cores] == [4, 4], result
    assert_apart(cores)


def test_another_jobs_cpus_are_not_chosen_where_slurm_confines_nothing(large):
    launches = [start_on_claimed_cpus(large, f"{BINDINGS} ./app hold", "-n2 -c2") for _ in "ab"]
    for launch in launches:
        launch.reported(2)
    bindings = [each for launch in launches
                for each in launch.release().world(2, quiet=False).bindings]
    assert [len(each) for each in bindings] == [2] * 4
    assert_apart(bindings)


@for_libraries()
def test_tasks_per_node_is_only_a_bound(lab, library):
    lab.app(library, "report")
    # Slurm 22.05's salloc forgets the total, and its srun then starts eight tasks.
    result = lab.run("srun -l hostname >slurm 2>/dev/null && mpirun ./app",
                     sbatch("-N2 -n6 --ntasks-per-node=4"))
    tasks = sorted((lab / "slurm").read_text().splitlines())
    result.world(6).on(" ".join(task.split()[1] for task in tasks))


@row(IN_A_JOB)
def test_a_slice_has_the_jobs_memory(on):
    on.where = salloc("-n4 --mem=8000")
    result = on.run(on.shells("scontrol show step $SLURM_JOB_ID.0", count=1)).ok()
    assert "mem=8000M" in result.out, result


@row(IN_A_JOB, sample=2)
@table("command, visible", {
    "for the command": ("CUDA_VISIBLE_DEVICES=1 {}", "1"),
    "passed on by name": ("export CUDA_VISIBLE_DEVICES=1; {} -x CUDA_VISIBLE_DEVICES", "1"),
    "as an option": ("{} -x CUDA_VISIBLE_DEVICES=1", "1"),
    "not at all": ("{}", "0,1"),
})
def test_the_script_chooses_among_the_gpus(on, command, visible):
    on.boot(gpus=2).app(on.library, "report")
    on.where = salloc(f"{on.route.job} --gres=gpu:2")
    result = on.run(command.format(on.mpirun("")) + " ./app", SHOW="CUDA_VISIBLE_DEVICES")
    assert result.world(2).column("CUDA_VISIBLE_DEVICES") == [visible] * 2


@pytest.mark.parametrize("job", ["-N2 -n3 --gpus=3", "-N2 -n3 --gpus-per-task=1"])
def test_a_slice_of_a_job_whose_nodes_differ_in_gpus(boot, job):
    lab = boot(gpus=2)
    lab.app(MPICH, "report")
    result = lab.run("mpirun -n 1 -host n1 ./app && mpirun -n 1 -host n2 ./app", salloc(job),
                     SHOW="CUDA_VISIBLE_DEVICES").ok()
    assert sorted(map(str, result.column("CUDA_VISIBLE_DEVICES"))) == ["0", "0,1"]


@pytest.mark.parametrize("route", ["srun", "native"])
@pytest.mark.parametrize("job, hosts", [("-N2 -n3 --gpus-per-task=1", "n1 n1 n2"),
                                        ("-N2 --ntasks-per-node=2 --gpus=3", "n1 n1 n2 n2")])
def test_ranks_see_all_the_gpus_of_nodes_that_differ(boot, job, hosts, route):
    lab = boot(gpus=2)
    lab.app(MPICH, "report")
    result = lab.run(f"mpirun --route={route} ./app", salloc(job), SHOW="CUDA_VISIBLE_DEVICES")
    visible = {str(gpus) for gpus in result.on(hosts).column("CUDA_VISIBLE_DEVICES")}
    assert visible == {"0", "0,1"}


def test_one_task_for_each_core_on_nodes_that_differ_in_cores(boot):
    lab = boot(cpus=16, threads=2)
    lab.app(MPICH, "report")
    lab.run("mpirun -ppn 2 ./app", salloc("-n9 --ntasks-per-core=1")).on("n1 n1 n2 n2")


@row(IN_A_JOB)
def test_ranks_read_the_jobs_values(on):
    on.where = salloc(f"--nodes={len(set(on.hosts))} --ntasks-per-node=2 --mem=700 -J weather")
    values = {"SLURM_MEM_PER_NODE": "700", "SLURM_NTASKS_PER_NODE": "2",
              "SLURM_JOB_NAME": "weather"}
    for rank in on.run(on.app(program="report"), SHOW=" ".join(values)).world(2).ranks:
        assert rank.items() >= values.items()


@for_libraries()
@table("variables, hosts", {
    "tasks": ("SLURM_TASKS_PER_NODE='1(x2)' SLURM_NTASKS=2", "n1 n2"),
    "nodes": ("SLURM_JOB_NODELIST=n2 SLURM_NODELIST=n2 SLURM_JOB_NUM_NODES=1 SLURM_NNODES=1 "
              "SLURM_JOB_CPUS_PER_NODE=2 SLURM_TASKS_PER_NODE=2 SLURM_NTASKS=2", "n2 n2"),
    "a larger job's": ("SLURM_TASKS_PER_NODE='4(x3)' SLURM_NTASKS=12", "n1 n1 n2 n2"),
})
def test_a_script_narrows_the_job(lab, library, variables, hosts):
    lab.app(library, "report")
    lab.run(f"export {variables}; mpirun ./app", TWO_BY_TWO).on(hosts)


@row(IN_A_JOB)
def test_ranks_have_the_callers_limits_where_slurm_passes_none_on(on):
    on.boot(conf="PropagateResourceLimits=NONE")
    on.where = sbatch(on.route.job)
    script = "ulimit -s hard; ulimit -Sn 777; ulimit -St 9999; umask 027; nice -n 3 "
    expected = {"limit_stack": resource.getrlimit(resource.RLIMIT_STACK)[1], "limit_nofile": 777,
                "limit_cpu": 9999, "umask": "027", "nice": min(os.nice(0) + 3, 19)}
    for rank in on.run(script + on.app(program="report"), SHOW="*").world(2).ranks:
        assert {name: rank[name] for name in expected} == {
            name: str(value) for name, value in expected.items()}


def test_a_limit_above_the_nodes_is_lowered_to_it(boot):
    lab = boot(conf="PropagateResourceLimits=NONE", ordinary_user=True)
    lab.reusable = False
    lab.cluster.admin("prlimit", f"--pid={lab.cluster.daemon('slurmd-n2')}", "--cpu=1000:5000")
    lab.app(MPICH, "report")
    result = lab.run("ulimit -St 9999; mpirun ./app", sbatch("-N2 -n2"), SHOW="*")
    assert result.world(2, quiet=False).column("limit_cpu") == ["9999", "5000"]


@table("library, options, count", {
    "a variable for the ranks": (MPICH, "-genv OMP_NUM_THREADS 2", 2),
    "the same for open mpi": (OPEN_MPI, "-x OMP_NUM_THREADS=2", 2),
    "hydra binds nothing": (MPICH, "", 2),
    "open mpi binds": (OPEN_MPI, "", 1),
})
def test_the_cpus_of_one_rank_in_a_job_of_two(boot, library, options, count):
    lab = boot(cpus="real", nodes=1)
    lab.app(library, "report")
    result = lab.run(f"mpirun -n 1 {options} ./app", salloc("-N1 -n2")).world(1)
    assert len(result.ranks[0]["cpus"].split(",")) == count


def test_two_scripts_in_a_job_with_gpus_run_apart_and_at_once(boot):
    lab = boot(cpus="real", nodes=1, gpus=2)
    lab.app(OPEN_MPI, "report")
    lab.write("script", f"#!/bin/sh\n./app; {HOLD}\n", 0o755)
    one = f"PATH=${{PATH%%:*}}:{lab.launcher_directory(OPEN_MPI)}:$PATH mpirun -n 1 ./script"
    launch = lab.start(f"{one} & {one} && wait $!", salloc("-N1 -n2 --gres=gpu:2"))
    launch.reported(2)
    assert_apart([set(each.split(",")) for each in launch.release().ok().column("cpus")])


@row(["srun", "native-nodes"], ["openmpi", "ompi5", "impi"])
def test_a_directory_that_only_the_first_node_has(on):
    on.lab.reusable = False
    on.where = sbatch(on.route.job)
    command = on.app(program="report").replace("./app", str(on.lab / "app"))
    result = on.run(f"mkdir /var/tmp/here; cd /var/tmp/here; {command}").on("n1 n2", quiet=False)
    assert result.says("/var/tmp/here", "n2").column("cwd")[0] == "/var/tmp/here"


@for_libraries(LIBRARIES[name] for name in ("impi", "mpich5", "mvapich4"))
def test_a_machine_file_that_is_gone_through_twice(lab, library):
    lab.app(library)
    lab.write("machines", "n1\nn2\n")
    lab.run("mpirun -machinefile machines -np 4 ./app", TWO_BY_TWO).on("n1 n2 n1 n2")


@for_libraries()
def test_each_part_of_a_heterogeneous_job_has_its_own_values(lab, library):
    lab.app(library)
    result = lab.run("mpirun -n 2 ./app : -n 2 ./app", salloc("-n2 -c2 : -n2 -c1"),
                     SHOW="SLURM_CPUS_PER_TASK").world(4)
    assert result.column("SLURM_CPUS_PER_TASK") == ["2", "2", "1", "1"]
    assert result.column("app") == [0, 0, 1, 1]


@row(IN_A_JOB, sample=2)
@table("option", {"slurm's order": "", "node names": "-host {nodes}", "host names": "-host {hosts}",
                  "both in a file": "-hostfile hosts"})
def test_host_names_that_are_not_the_nodes_names(on, option):
    on.boot(host_prefix="cn")
    nodes = on.hosts[::-1] if option else on.hosts
    hosts = [f"c{node}" for node in nodes]
    on.lab.write("hosts", f"{nodes[0]}:1\n{hosts[1]}:1\n")
    option = option.format(nodes=",".join(nodes), hosts=",".join(hosts))
    on.run(on.app(options=option)).on(" ".join(hosts))


@for_libraries()
@table("before, cause", {
    "no more steps": ("srun true", "MaxStepCount"),
    "no slurm.conf": ("export SLURM_CONF=$PWD/absent.conf", "absent.conf"),
})
def test_one_node_runs_in_place_when_slurm_gives_no_step(boot, library, before, cause):
    lab = boot(conf="MaxStepCount=1", nodes=1)
    lab.app(library)
    launch = lab.start(f"{before}; mpirun --timeout 30 ./app hold", sbatch("-N1 -n2"))
    assert [lab.cluster.step_of(rank["pid"]) for rank in launch.holding(2)] == ["batch"] * 2
    launch.release().on("n1 n1", quiet=False).says(cause)


def requests(statistics):
    """The count of each request in sdiag's output, but for its own and the nodes' reports of
    a step's end, which come singly or together as the nodes' timing has it."""
    return {name: int(count) for name, count in re.findall(
        r"(REQUEST_\w+) +\( *\d+\) count:(\d+)", statistics)
        if name not in ("REQUEST_STATS_INFO", "REQUEST_STEP_COMPLETE")}


@row(IN_A_JOB)
def test_a_later_launch_asks_the_controller_no_more_than_srun_does(on):
    on.boot(ordinary_user=False).app(on.library, "report")
    on.run(f"""set -e; {on.mpirun("./app")} >/dev/null
        sdiag --reset >/dev/null; srun true; sdiag >srun
        sdiag --reset >/dev/null; {on.mpirun("./app")}; sdiag >mpirun""").world(2)
    ours, sruns = (requests((on.lab / name).read_text()) for name in ("mpirun", "srun"))
    assert 0 < sum(ours.values()) <= sum(sruns.values()), (ours, sruns)


@for_libraries()
@table("then", {"variables reset": "source slurm_job_*_resize.sh", "old variables": ":"})
def test_a_job_that_shrank_between_launches(boot, library, then):
    lab = boot(ordinary_user=False)
    lab.app(library, "report")
    lab.run(f"""set -e; mpirun ./app >first
        scontrol update jobid=$SLURM_JOB_ID nodelist=n1,n2 >/dev/null; {then}; mpirun ./app""",
            salloc("-N3 --ntasks-per-node=2")).on("n1 n1 n2 n2")
    assert (lab / "first").read_text().count(" size=6 ") == 6


def test_a_silent_controller_is_not_waited_for_past_the_timeout_or_by_one_node(boot):
    lab = boot(nodes=1)
    lab.reusable = False
    lab.app(MPICH, "report")
    launch = lab.start(f"""echo ready >&2; {HOLD}
        mpirun --timeout 1 ./app 2>first; echo $? >status; mpirun ./app; touch done""",
                       sbatch("-n2"))
    launch.until(lambda: launch.so_far().err, "the job's start")
    controller = lab.cluster.daemon("slurmctld")
    lab.cluster.signal(controller, signal.SIGSTOP)
    try:
        lab.write("release", "")
        launch.until(lambda: (lab / "done").exists(), "both launches")
    finally:
        lab.cluster.signal(controller, signal.SIGCONT)
    launch.wait().on("n1 n1", quiet=False).says("controller", "no step")
    assert (lab / "status").read_text() == "110\n"
    assert "controller" in (lab / "first").read_text()
