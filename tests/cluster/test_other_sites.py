"""Sites whose Slurm is set up, or behaves, otherwise than the usual lab's."""

import signal

from rig import MPICH, OPEN_MPI, salloc, sbatch, wait_until
from rig.routes import table
from rig.sites import TWO_TYPES_AND_SCRATCH, launch_after_restart

CUDA = "CUDA_VISIBLE_DEVICES"


@table("job", {
    "beside another resource": "--gpus=4 --gres=tmp:1",
    "of two types": "--gres=gpu:a:1,gpu:v:2",
    "more than a whole node asked for": "--exclusive --gres=gpu:v:1",
})
def test_ranks_get_all_the_gpus_of_their_node(boot, job):
    lab = boot(nodes=2, setup=TWO_TYPES_AND_SCRATCH)
    lab.app(MPICH, "report")
    launch = lab.start("mpirun ./app hold", salloc(f"-N2 --ntasks-per-node=2 {job}"), SHOW=CUDA)
    launch.holding(4)
    record = lab.cluster.admin("scontrol", "show", "job", launch.job)
    step = lab.cluster.admin("scontrol", "show", "step", f"{launch.job}.0")
    lists = launch.release().on("n1 n1 n2 n2").column(CUDA)
    assert lists[0::2] == lists[1::2]
    gpus = 4 if "--gpus" in job else 8 if "--exclusive" in job else 6
    assert len(f"{lists[0]},{lists[2]}".split(",")) == gpus, record
    assert ("tmp" in step) == ("tmp" in job)


def test_a_list_of_uuids_holds_on_its_own_node_alone(boot):
    lab = boot(gpus=2)
    lab.app(MPICH, "report")
    result = lab.run(f"{CUDA}=MIG-1a2b mpirun ./app", sbatch("-N2 -n2 --gres=gpu:2"), SHOW=CUDA)
    assert result.on("n1 n2").column(CUDA) == ["MIG-1a2b", "0,1"]


def test_nodes_that_slurm_does_not_have_in_the_order_of_their_names(boot):
    lab = boot(nodes=2, conf="MaxNodeCount=3")
    lab.reusable = False
    lab.cluster.admin("sh", "-c", "mkdir /run/lab/spool-login; slurmd -Z --conf RealMemory=900")
    wait_until(lambda: lab.cluster.admin("sinfo", "-ho%t %D") == "idle 3\n", "the late node")
    lab.app(OPEN_MPI, "report")  # UCX cannot use the login host's bridge, under any launcher
    result = lab.run("mpirun -ppn 1 -hosts login,n1,n2 ./app", salloc("-N3 -n3"))
    result.on("login n1 n2")


def test_a_site_whose_srun_is_a_wrapper(lab):
    lab.write("bin/srun", '#!/bin/sh\nexec /usr/bin/srun "$@"\n', 0o755)
    lab.app(MPICH, "report")
    lab.run("PATH=$PWD/bin:$PATH mpirun --route=srun ./app", salloc("-N2 -n2")).on("n1 n2")


def test_an_srun_inside_a_rank_is_not_given_half_a_distribution(lab):
    result = lab.run("mpirun srun --overlap --mem=0 --mpi=none -N1 -n1 echo ran", salloc("-N2 -n2"))
    assert result.ok(quiet=False).lines == ["ran"] * 2


@table("setting, stack_is_passed", {"none": ("PropagateResourceLimits=NONE", False),
                                    "all but some": ("PropagateResourceLimitsExcept=CPU", True)})
def test_a_login_nodes_limits_reach_ranks_as_they_reach_sruns_tasks(boot, setting, stack_is_passed):
    lab = boot(conf=setting)
    show = "bash -c 'echo $(ulimit -St) $(ulimit -Ss) $(ulimit -Sn)'"
    result = lab.run(f"ulimit -St 999 -Ss 4444 -Sn 777; srun {show}; mpirun {show}", salloc("-n1"))
    by_srun, by_instep = result.ok().lines
    assert by_instep == by_srun and "999" not in by_srun and ("4444" in by_srun) == stack_is_passed


@table("job, hosts", {"one node": ("-N1 --exclusive", "n1 n1 n1"),
                      "two nodes": ("-N2 --exclusive", "n1 n1 n1 n2 n2 n2")})
def test_more_ranks_than_a_step_may_have_tasks(boot, job, hosts):
    lab = boot(conf="MaxTasksPerNode=\\\n2")
    lab.app(OPEN_MPI, "report")
    lab.run("mpirun -npernode 3 ./app", salloc(job)).on(hosts)


def test_no_signal_is_blocked_between_attempts(boot):
    launch = launch_after_restart(boot, "mpirun ./app")
    status = launch.cluster.proc(launch.launcher) / "status"

    def takes_sigterm():
        blocked = int(status.read_text().partition("SigBlk:")[2].split()[0], 16)
        return not blocked >> (signal.SIGTERM - 1) & 1
    launch.until(takes_sigterm, "a pause in which SIGTERM is not blocked")
    launch.signal(signal.SIGTERM)
    assert launch.until_status().status == 143


def test_a_timeout_bounds_the_attempts(boot):
    result = launch_after_restart(boot, "mpirun --timeout 2 ./app").until_status()
    assert not result.fails(110, "time limit", "Unable to create step").ranks


@table("argument, words", {"a task prolog": ("--task-prolog=/bin/false", "task-prolog failed"),
                           "an output file": ("--output=/dev/null/%t", "task 0 launch failed: ")})
def test_sruns_reason_for_a_failed_launch_is_shown(lab, argument, words):
    result = lab.run(f"mpirun --srun-arg={argument} true", salloc("-N2"))
    assert result.status == 125 and words in result.err, result
