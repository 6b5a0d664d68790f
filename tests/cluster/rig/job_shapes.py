"""Seeded random jobs, in which mpirun is held against srun and against the library's launcher."""

import random
import re
from fnmatch import fnmatchcase

from .cluster import Shape
from .lab import salloc, sbatch
from .libraries import MPICH, OPEN_MPI
from .result import records

CLUSTERS = [Shape(), Shape(cpus=16, threads=2), Shape(gpus=4), Shape(cpus=24, threads=2, gpus=2)]

# Each group gives at most one option: (the chance that it does, the options).
OPTIONS = [
    (0.7, ["-N1", "-N2", "-N3", "-N1-3"]),
    (0.6, [f"-n{count}" for count in (1, 2, 3, 4, 5, 6, 7, 9)]),
    (0.5, [f"-c{count}" for count in (1, 2, 3, 4, 5)]),
    (0.4, [f"--ntasks-per-node={count}" for count in (1, 2, 3, 4, 6)]),
    (0.2, ["--ntasks-per-core=1", "--ntasks-per-socket=1", "--ntasks-per-socket=2"]),
    (0.25, ["--exclusive"]),
    (0.1, ["--overcommit"]),
    (0.3, ["--hint=nomultithread", "--hint=multithread", "--hint=compute_bound",
           "--threads-per-core=1"]),
    (0.4, ["--mem=0", "--mem=3000", "--mem-per-cpu=300"]),
    (0.25, ["-m block", "-m cyclic", "-m plane=2", "-m block:block", "-m cyclic:cyclic"]),
]
GPU_OPTIONS = [
    (0.85, ["--gres=gpu:1", "--gres=gpu:2", "--gpus=2", "--gpus=3", "--gpus-per-node=1",
            "--gpus-per-node=2", "--gpus-per-task=1", "--gpus=2 --ntasks-per-gpu=2",
            "--gres=gpu:2 --cpus-per-gpu=2", "--gres=gpu:1 --mem-per-gpu=500"]),
]

# What a rank may see otherwise than under the library's launcher, and why.
INTENDED = {
    "pid rank size local local_rank host step argument": "where the rank is; checked apart",
    "SLURM_JOB_NODELIST": "Slurm 26.05 gives daemons their step's nodes; checked apart",
    "cpus": "the nodes claim CPUs that this machine lacks",
    "memlock": "instep raises it to the hard limit, for RDMA",
    "INSTEP_LAUNCH_ID": "it marks the launch's processes",
    "SRUN_DEBUG": "srun passes its own verbosity on, and instep's is quiet",
    "PMI_* PMIX_* SLURM_PMI* OMPI_* ORTE_* PRTE_* HYDI_* HYDRA_* MPIR_CVAR_CH3_INTERFACE_HOSTNAME "
    "MPI_LOCAL* HFI_NO_BACKTRACE IPATH_NO_BACKTRACE OPAL_USER_PARAMS_GIVEN":
        "the wire-up, which is another server's",
    "_ SHLVL OLDPWD PATH LD_LIBRARY_PATH DYLD_LIBRARY_PATH":
        "the launchers' own shells and directories",
    "SLURM_STEP* SLURM_SRUN_COMM_* SLURM_LAUNCH_NODE_IPADDR SLURM_PROCID SLURM_LOCALID "
    "SLURM_NODEID SLURM_GTIDS SLURM_TASK_PID SLURM_TOPOLOGY_* SLURMD_* SLURM_CPU_BIND* "
    "SLURM_CPUS_ON_NODE SLURM_GPUS_ON_NODE SLURM_DISTRIBUTION SLURM_DIST_PLANESIZE SLURM_MPI_TYPE "
    "SLURM_MEM_BIND*":
        "describe the task and its step, which under the library's launcher are a daemon's",
    "SLURM_NTASKS SLURM_NPROCS SLURM_TASKS_PER_NODE SLURM_NNODES SLURM_NODELIST "
    "SLURM_JOB_NUM_NODES SLURM_NTASKS_PER_NODE SLURM_EXTERNAL_LAUNCHER":
        "they are set for the step, which there is one of daemons",
}
# What a rank may have that it lacks under the library's launcher.
ADDED = {
    "SLURM_* SRUN_* TMPDIR HOSTNAME CUDA_* ROCR_* GPU_DEVICE_ORDINAL ZE_*":
        "Slurm gives them to every task, and some of the library's ranks are below none",
    "UCX_MEM_EVENTS INSTEP_SET_*": "a probe that is skipped, and the note that undoes that",
}
FOLLOW_THE_GPUS = {"CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL",
                   "ZE_AFFINITY_MASK", "limit_rss"}


def is_listed(name, table):
    return any(fnmatchcase(name, pattern) for patterns in table for pattern in patterns.split())


class JobShape:
    """One job. Its number and the seed decide everything that is random in it."""

    def __init__(self, seed, number):
        self._random = random.Random(f"{seed}/job/{number}")
        self.cluster = CLUSTERS[number % len(CLUSTERS)]
        self.library = self._random.choice([OPEN_MPI, MPICH])
        self.submit = sbatch if self._random.random() < 0.3 else salloc
        self.options = ""

    def __str__(self):
        return (f"{self.submit.__name__} {self.options}, {self.library}, {self.cluster.cpus} CPUs, "
                f"{self.cluster.threads} in a core, {self.cluster.gpus} GPUs")

    def draw_until_accepted(self, lab):
        groups = OPTIONS + (GPU_OPTIONS if self.cluster.gpus else [])
        while True:
            self.options = " ".join(self._random.choice(options) for chance, options in groups
                                    if self._random.random() < chance)
            if lab.run(f"sbatch --test-only {self.options} --wrap=true").status == 0:
                return

    def check(self, lab):
        """Returns what it could compare: Slurm and the libraries fail in some jobs of their own."""
        self.draw_until_accepted(lab)
        lab.app(self.library, "report")
        result = lab.run(f"""
            mkdir -m 777 ours theirs
            printf %s "$SLURM_JOB_NODELIST" >nodes
            timeout 20 mpirun ./app into ours || exit
            last=$(scontrol show hostnames | tail -n 1)
            timeout 20 mpirun -n 1 -host $last ./app >slice || exit
            exec 2>peers
            srun --immediate=1 --overlap -c ${{SLURM_CPUS_PER_TASK:-1}} printenv SLURMD_NODENAME
            timeout -k 2 8 {self.library.launcher} ./app into theirs >&2 || rm -r theirs
            """, self.submit(self.options), SHOW="*", OMPI_ALLOW_RUN_AS_ROOT="1",
                         OMPI_ALLOW_RUN_AS_ROOT_CONFIRM="1")
        assert result.status == 0 and "instep:" not in result.err, f"{self}{result}"
        ours, theirs = (records("".join(path.read_text() for path in lab.directory.glob(pattern)),
                                "rank") for pattern in ("ours/*", "theirs/*"))
        assert ours and [(rank["rank"], rank["size"]) for rank in ours] == [
            (rank, len(ours)) for rank in range(len(ours))], f"{self}{result}"
        assert {rank["SLURM_JOB_NODELIST"] for rank in ours} == {(lab / "nodes").read_text()}, self
        alone = records((lab / "slice").read_text(), "rank")
        assert [(rank["size"], rank["host"]) for rank in alone] == [
            (1, max(rank["host"] for rank in ours))], f"{self}: {alone}"
        compared = set()
        if tasks := sorted(line for line in result.lines if re.fullmatch(r"n\d+", line)):
            hosts = sorted(rank["host"] for rank in ours)
            assert hosts == tasks, f"{self}: ranks on {hosts}, and srun's tasks on {tasks}"
            compared.add("srun")
        for rank in {rank["host"]: rank for rank in theirs}.values():
            for same_node in [each for each in ours if each["host"] == rank["host"]][:1]:
                self.compare(same_node, rank, ours[0]["host"])
                compared.add("launcher")
        return compared

    def compare(self, ours, theirs, first_host):
        differing = {
            name: (ours.get(name), theirs.get(name)) for name in ours.keys() | theirs.keys()
            if ours.get(name) != theirs.get(name) and not is_listed(name, INTENDED)
            and (name in theirs or not is_listed(name, ADDED))}
        # Ranks see all the job's GPUs. A daemon's step has only as many as the job asked for each
        # node or task, and its memory follows them.
        our_gpus, their_gpus = (set(str(rank.get("CUDA_VISIBLE_DEVICES")).split(","))
                                for rank in (ours, theirs))
        # Hydra copies the batch script's list to its daemons' steps, which may hold fewer GPUs,
        # and on the other nodes other ones.
        is_copied = self.library is MPICH and self.submit is sbatch
        follows_gpus = is_copied and "--mem-per-gpu" in self.options and "limit_rss" in differing
        if follows_gpus and int(ours["limit_rss"]) > int(theirs["limit_rss"]):
            del differing["limit_rss"]
        if our_gpus > their_gpus or (is_copied and ours["host"] != first_host):
            differing = {name: values for name, values in differing.items()
                         if name not in FOLLOW_THE_GPUS}
        assert not differing, f"{self}: on {ours['host']}, (ours, theirs) are {differing}"
