"""A low limit on locked memory breaks programs that use the fabric, but not under instep."""

import pytest

from rig import OPEN_MPI, salloc

JOB = salloc("-N2 -n2")
SLURMD = "prlimit --pid $(cat /run/lab/slurmd.pid) --memlock"
OPENIB = {"OMPI_MCA_btl": "self,vader,tcp,openib", "OMPI_MCA_btl_openib_allow_ib": "1",
          "OMPI_MCA_btl_openib_gid_index": "1",
          "OMPI_MCA_btl_openib_warn_no_device_params_found": "0"}
APP = "env LD_PRELOAD=$PWD/adapter.so ./app"


@pytest.fixture
def openib(lab):
    lab.app(OPEN_MPI)
    lab.app(OPEN_MPI, "as_infiniband.so", "adapter.so")


def test_a_completion_queue_under_the_login_nodes_limit(lab):
    lab.app(OPEN_MPI, "verbs")
    result = lab.run("ulimit -l 64; srun ./app &>bare; mpirun ./app", JOB).ok()
    assert (lab / "bare").read_text().count("cannot create cq") == 2
    assert result.column("memlock") == [-1, -1]


def test_openib_under_the_login_nodes_limit(lab, openib):
    """3 MB hold one of its queues, and it polls the other, which it could not make."""
    script = f"ulimit -l 3072; srun -K --mpi=pmix {APP} &>bare; mpirun --summary {APP}"
    result = lab.run(script, JOB, **OPENIB)
    bare = (lab / "bare").read_text()
    assert "Segmentation fault" in bare and "mca_btl_openib.so" in bare, bare
    assert "network  possibly the RoCE port" in result.on("n1 n2", quiet=False).err, result
    assert "warning" not in result.err, result


def test_a_nodes_own_limit_is_named(lab, openib, alter):
    """No launcher can pass it."""
    alter("n2", f"{SLURMD}={2 << 20}", f"{SLURMD}=unlimited")
    result = lab.run(f"ulimit -l 2048; mpirun --timeout 30 {APP}", JOB, **OPENIB)
    assert result.status == 139, result  # openib crashes, as under bare srun above
    for words in ("n2 has an RDMA device", "2048 KiB", "LimitMEMLOCK=infinity"):
        assert words in result.err, result
