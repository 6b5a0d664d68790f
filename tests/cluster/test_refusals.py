"""Bad input gets one clear message and its exit status, and starts nothing."""

from rig import NO_SLURM, OPEN_MPI
from rig.libraries import DEBIAN_HAS_OPEN_MPI_4
from rig.routes import TWO_BY_TWO, table

# command: (status, words of the message)
IN_A_JOB = {
    "mpirun": (125, ["program"]),
    "mpirun -n": (125, ["-n"]),
    "mpirun -n four ./app": (125, ["four"]),
    "mpirun -n -1 ./app": (125, ["-1"]),
    **({"mpirun -n 2x ./app": (125, ["2x"])} if DEBIAN_HAS_OPEN_MPI_4 else {}),  # 5 reads it as 2
    "mpirun -n 99999999999 ./app": (125, ["99999999999"]),
    "mpirun --frobnicate ./app": (125, ["frobnicate"]),
    "mpirun --oversubscibe ./app": (125, ["oversubscibe", "oversubscribe"]),
    "mpirun —np 4 ./app": (125, ["dash", "-np"]),
    "mpirun --map-by planet ./app": (125, ["planet"]),
    "mpirun --oversubscribe --nooversubscribe ./app": (125, ["--nooversubscribe"]),
    "mpirun -n 2 ./app : -n 1 : ./app": (125, ["program"]),
    "mpirun -gtool x ./app": (125, ["-gtool", "openmpi"]),
    "mpirun $'./\\e[2J'": (127, [r"./\x1b[2J"]),
    "mpirun --library mpich -soft 1:4 ./app": (125, ["soft"]),
    "mpirun -host n3 ./app": (125, ["n3", "n[1-2]"]),
    "mpirun --stdin 9 ./app": (125, ["rank 9", "standard input"]),
    "mpirun -n 1 -outfile-pattern bad/out.%r ./app": (125, ["bad", "Not a directory"]),
    "mpirun -hostfile absent ./app": (125, ["absent"]),
    "mpirun -hostfile bad ./app": (125, ["bad:2"]),
    "mpirun -hostfile huge ./app": (125, ["huge", "64"]),
    "mpirun -hostfile /dev/zero ./app": (125, ["/dev/zero"]),
    "mpirun -wdir absent $PWD/app": (125, ["absent"]),
    "mpirun --mpi=absent ./app": (125, ["absent"]),
    "mpirun --library=absent ./app": (125, ["absent"]),
    "mpirun ./absent": (127, ["./absent"]),
    "mpirun absent": (127, ["absent"]),
    "mpirun ./bad": (126, ["./bad"]),
    "SLURM_JOB_ID=x1 mpirun ./app": (125, ["SLURM_JOB_ID", "x1"]),
    "SLURM_JOB_NODELIST='n[1-' mpirun ./app": (125, ["n[1-"]),
    "SLURM_JOB_CPUS_PER_NODE='2(x' mpirun ./app": (125, ["SLURM_JOB_CPUS_PER_NODE"]),
    "ulimit -v 500000; SLURM_JOB_NODELIST='n[1-999999999]' mpirun ./app": (125, ["nodes"]),
}

WITHOUT_SLURM = {
    "mpirun -n 2 ./absent": (127, ["./absent"]),
    "mpirun -n 2 ./bad": (126, ["./bad"]),
    "mpirun --route=srun -n 2 ./app": (125, ["srun", "job"]),
    "ulimit -v 500000; mpirun --oversubscribe -n 2000000000 ./app": (125, ["2000000000"]),
}


def rows(cases, where):
    return {command: (where, command, *expected) for command, expected in cases.items()}


@table("where, command, status, words", rows(IN_A_JOB, TWO_BY_TWO) | rows(WITHOUT_SLURM, NO_SLURM))
def test_bad_input(lab, where, command, status, words):
    lab.app(OPEN_MPI, "report")
    lab.write("bad", "n1 slots=1\nn2 slots=many\n")
    with open(lab / "huge", "w") as file:
        file.truncate((64 << 20) + 1)
    lab.run(command, where).refused(*words, status=status)


def test_a_job_that_has_ended(lab):
    lab.app(OPEN_MPI, "report")
    job = lab.run("export -p | grep SLURM_ >job; echo $SLURM_JOB_ID", TWO_BY_TWO).ok().out.strip()
    lab.run("source ./job; mpirun ./app").refused(f"job {job}")


def test_a_forced_route_that_lacks_its_plugin(boot):
    lab = boot(pmix="no")
    lab.app(OPEN_MPI, "report")
    lab.run("mpirun --route=srun ./app", TWO_BY_TWO).refused("pmix")
