"""--doctor: each check is tested by causing its fault."""

import re

import pytest
from rig import LIBRARIES, MPICH, NO_SLURM, OPEN_MPI, salloc

JOB = salloc("-N3 -n3")
DOCTOR = "mpirun --doctor ./app"


def findings(result, grade):
    """The findings of one grade, as (topic, text). All but the good ones must have a fix."""
    found = re.findall(rf"^{grade} +(\S+) +(.*)\n( +fix: .+)?", result.out, re.MULTILINE)
    assert grade == "ok" or all(fix for _, _, fix in found), result
    return [(topic, text) for topic, text, _ in found]


def assert_finds(result, grade, topic, *words):
    assert any(name == topic and all(word in text for word in words)
               for name, text in findings(result, grade)), result


def assert_only_fault(result, topic, *words):
    assert result.status == 1 and len(findings(result, "FAULT")) == 1, result
    assert_finds(result, "FAULT", topic, *words)


def damage(lab, node, script):
    """Runs a script as root in a node's own mount namespace."""
    lab.reusable = False
    lab.cluster.admin_on(node, "sh", "-ec", script)


@pytest.mark.parametrize("library", LIBRARIES.values(), ids=str)
def test_a_healthy_job_has_no_fault(lab, library):
    lab.app(library)
    result = lab.run(DOCTOR, JOB).ok()
    assert not findings(result, "FAULT"), result
    assert_finds(result, "ok", "Slurm", "version 2")
    for topic in ("memlock", "RDMA", "room", "directory", "program", "network"):
        assert_finds(result, "ok", topic, "n[1-3]")
    lab.assert_nothing_left()


def test_inside_a_step_that_holds_every_cpu(lab):
    result = lab.run("srun -N1 -n1 -c8 mpirun --doctor", salloc("-N2 -n2 -c8")).ok()
    assert_finds(result, "ok", "network", "n[1-2]")


def test_a_heterogeneous_job(lab):
    result = lab.run("mpirun --doctor", salloc("-N1 -n1 : -N2 -n2")).ok()
    assert_finds(result, "ok", "network", "n[1-3]")


def test_outside_a_job_this_host_is_checked(lab):
    assert_only_fault(lab.run(DOCTOR), "program", "login: ./app is missing")
    lab.app(MPICH)
    assert_finds(lab.run(DOCTOR, NO_SLURM).ok(), "ok", "library", "MPICH")


@pytest.mark.parametrize("tracker, grade", [("cgroup", "ok"), ("pgid", "warning")])
def test_the_tracker(boot, tracker, grade):
    result = boot(proctrack=tracker).run("mpirun --doctor").ok()
    assert_finds(result, grade, "tracker", tracker)


def test_a_library_without_its_plugin(boot):
    lab = boot(pmix="no")
    lab.app(OPEN_MPI)
    result = lab.run(DOCTOR, JOB).ok()
    assert_finds(result, "warning", "plugins", "no pmix")
    assert_finds(result, "ok", "library", "Open MPI", "is wired up by instep")


def test_a_plugin_that_the_library_cannot_use(lab):
    lab.app(OPEN_MPI)
    assert_only_fault(lab.run(DOCTOR, JOB, INSTEP_MPI="pmi2"), "launch", "pmi2", "INSTEP_MPI")


def test_a_launch_that_would_be_refused(lab):
    lab.app(OPEN_MPI)
    assert_only_fault(lab.run("mpirun --doctor -n 99 ./app", JOB), "launch", "99 ranks")


def test_a_bad_setting(lab):
    assert_only_fault(lab.run("mpirun --doctor", INSTEP_ROUTE="ssh"), "settings", "INSTEP_ROUTE")


def test_a_job_that_has_ended(lab):
    job = lab.run("echo $SLURM_JOB_ID", JOB).ok().out.strip()
    assert_only_fault(lab.run("mpirun --doctor", SLURM_JOB_ID=job), "job", job)


def test_another_mpirun_first_on_path(lab):
    script = f"mkdir first; ln -s {MPICH.launcher} first/mpirun; PATH=first:$PATH instep --doctor"
    assert_only_fault(lab.run(script), "PATH", "first/mpirun, not instep")


def test_conflicting_variables(lab):
    result = lab.run("SLURM_SRUN_COMM_IFHN=admin mpirun --doctor", JOB).ok()
    assert_finds(result, "warning", "variables", "SLURM_SRUN_COMM_IFHN")
    result = lab.run("mpirun --doctor", I_MPI_PMI_LIBRARY="/gone/libpmi2.so")
    assert_only_fault(result, "variables", "/gone/libpmi2.so")


def test_rdma_needs_locked_memory_and_a_device_file(boot):
    lab = boot(ordinary_user=True, rdma="n2")
    doctor = "salloc --quiet -N3 mpirun --doctor"
    result = lab.run(doctor)
    assert result.status == 1, result
    assert_finds(result, "FAULT", "memlock", "n2: ", "8192 KiB")
    assert_finds(result, "FAULT", "RDMA", "n2: ", "mlx5_0:1", "no /dev/infiniband")
    assert_finds(result, "ok", "RDMA", "n[1,3]: there is no RDMA device")

    damage(lab, "n2", """
        mkdir -p /var/tmp/dev/infiniband /var/tmp/dev/shm
        cp -a /dev/null /dev/zero /dev/urandom /dev/fd /var/tmp/dev
        install -m 600 /dev/null /var/tmp/dev/infiniband/uverbs0
        mount --bind /var/tmp/dev /dev
        """)
    assert_finds(lab.run(doctor), "FAULT", "RDMA", "n2: ", "uverbs0: Permission denied")
    damage(lab, "n2", "chmod 666 /var/tmp/dev/infiniband/uverbs0")
    assert_finds(lab.run(doctor), "ok", "RDMA", "n2: InfiniBand port mlx5_0:1 runs at 100 Gb/s")


def test_ports_are_judged_by_their_state(boot):
    lab = boot(rdma="n1 n2 n3")
    port = "/sys/class/infiniband/mlx5_0/ports/1"
    damage(lab, "n2", f"echo '1: DOWN' >{port}/state")
    damage(lab, "n3", f"echo '25 Gb/sec (1X EDR)' >{port}/rate")
    result = lab.run("mpirun --doctor", salloc("-w n1,n2"))
    assert_finds(result, "FAULT", "RDMA", "n2: ", "is DOWN, and on other nodes it is active")
    assert_finds(result, "ok", "memlock", "n2: ", "enough without RDMA")
    result = lab.run("mpirun --doctor", salloc("-w n1,n3"))
    assert_finds(result, "warning", "RDMA", "n3: ", "25 Gb/s, and on other nodes it runs at 100")


@pytest.mark.parametrize("folder", ["/dev/shm", "/var/tmp"])
def test_a_full_file_system(lab, folder):
    damage(lab, "n2", f"mount -t tmpfs -o size=8m small {folder}; fallocate -l 8m {folder}/file")
    result = lab.run("mpirun --doctor", JOB, TMPDIR="/var/tmp")
    assert_only_fault(result, "room", f"n2: {folder} is full", "8 MiB")


def test_a_node_that_loads_another_mpi(lab):
    lab.reusable = False
    for node in ("n1", "n2", "n3"):
        library = OPEN_MPI if node == "n3" else MPICH
        lab.cluster.admin_on(node, "cp", library.program("report"), "/var/tmp/app")
    lab.cluster.admin("cp", MPICH.program("report"), "/var/tmp/app")
    result = lab.run("mpirun --doctor /var/tmp/app", JOB)
    assert_only_fault(result, "program", "n3: loads Open MPI", "not MPICH")


def test_what_only_the_launch_node_has(lab):
    lab.write("lib.c", "int solve(void) { return 0; }")
    lab.write("main.c", "int solve(void); int main(void) { return solve(); }")
    lab.run("""mkdir /var/tmp/here && gcc -shared -fPIC lib.c -o /var/tmp/here/libsolve.so &&
               gcc main.c -L/var/tmp/here -Wl,-rpath,/var/tmp/here -lsolve -o app &&
               cp /bin/true /var/tmp/here""").ok()
    lab.reusable = False
    assert_only_fault(lab.run(DOCTOR, JOB), "program", "n[1-3]: cannot find libsolve.so")
    assert_only_fault(lab.run("mpirun --doctor env /var/tmp/here/true", JOB),
                      "program", "n[1-3]: /var/tmp/here/true is missing")
    assert_only_fault(lab.run("cd /var/tmp/here; mpirun --doctor", JOB),
                      "directory", "n[1-3]: /var/tmp/here")


def test_a_program_or_its_library_that_needs_newer_symbols(lab):
    lab.write("lib.c", "int solve(void) { return 0; }")
    lab.write("main.c", """#include <stdio.h>
        int solve(void);
        int main(void) { fopen("ran", "w"); return solve(); }""")
    lab.run("""set -e
        library() { echo "SOLVE_$1 { solve; };" >map
                    gcc -shared -fPIC lib.c -Wl,--version-script=map -o libsolve.so; }
        library 2; gcc main.c -L. -Wl,-rpath,$PWD -lsolve -o app; mpirun --doctor ./app
        library 1; sed 's/GLIBC_2[.]34/GLIBC_9.34/' /bin/true >newer; chmod +x newer""").ok()
    assert_only_fault(lab.run(DOCTOR, JOB), "program", "n[1-3]: ", "app needs SOLVE_2", "libsolve")
    assert_only_fault(lab.run("mpirun --doctor ./newer"), "program", "GLIBC_9.34", "libc.so.6")
    assert "GLIBC_9.34' not found" in lab.run("./newer").err and not (lab / "ran").exists()


@pytest.mark.parametrize("name, trouble",
                         [("front", "cannot resolve"), ("n3", "cannot connect to")])
def test_a_launch_node_that_the_nodes_cannot_reach(boot, name, trouble):
    script = f"unshare --uts sh -c 'hostname {name}; mpirun --doctor'"
    result = boot(ordinary_user=False).run(script, JOB)
    assert_only_fault(result, "network", f"n[1-3]: {trouble} {name}")


def test_a_node_that_cannot_run_instep(lab):
    damage(lab, "n3", f"mount -t tmpfs tmpfs {lab.workshop.prefix}")
    assert_only_fault(lab.run("mpirun --doctor", JOB), "nodes", "n3 did not answer")
