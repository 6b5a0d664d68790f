"""Causes that take a real cgroup, or a file system of a node's own."""

from rig import OPEN_MPI, salloc

JOB = salloc("-N2 -n2 --mem=200")


def test_a_rank_that_takes_too_much(lab):
    lab.app(OPEN_MPI)
    lab.run("mpirun ./app hog", JOB).fails(
        137, "ranks on n2 ran out of memory", "the limit there is 200.0 MiB", "the peak was",
        "the largest were rank 1", "--mem")


def test_files_in_memory_that_fill_the_cgroup(lab, alter):
    alter("n2", "true", "rm -f /dev/shm/filler")
    fill = "[ $SLURM_PROCID = 0 ] || exec head -c 400m /dev/zero >/dev/shm/filler; sleep 600"
    lab.run(f"mpirun sh -c '{fill}'", JOB).fails(137, "out of memory", "/dev/shm", "200.0 MiB")


def test_a_full_dev_shm(lab, alter):
    lab.app(OPEN_MPI, "tickets")
    alter("n2", "mount -o remount,size=24m /dev/shm", "mount -o remount,size=50% /dev/shm")
    lab.run("FOLDER=/dev/shm mpirun --crash-frames ./app bus", salloc("-N2 -n2")).fails(
        135, "no room in the file system of /dev/shm on n2", "24.0 MiB", "tickets.c:")
    alter("n2", "cat /dev/zero >/dev/shm/filler 2>&- || true", "rm /dev/shm/*")
    doctor = lab.run("mpirun --doctor ./app", salloc("-N2 -n2"))
    assert doctor.status == 1 and "n2: /dev/shm is full" in doctor.out, doctor
