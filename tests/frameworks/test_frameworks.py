"""Real PyTorch and JAX from conda-forge, which are too large for CI: see ./run frameworks."""

import signal

from rig import CACHE, NO_SLURM, OPEN_MPI, salloc
from rig.routes import TWO_BY_TWO, table

PYTHON = CACHE / "frameworks/bin/python"
TRAIN = """import os, sys, time, torch, torch.distributed as dist
dist.init_process_group("gloo")
total = torch.tensor([dist.get_rank()])
def load_batch():
    time.sleep(600)
def average_gradients():
    dist.all_reduce(total)
load_batch() if "stall" in sys.argv and dist.get_rank() == 1 else average_gradients()
os.write(1, f"rank={dist.get_rank()} size={dist.get_world_size()} sum={total.item()}\\n".encode())
dist.destroy_process_group()
"""
JAX = """import os, jax
from jax.experimental import multihost_utils
jax.distributed.initialize()
total = multihost_utils.process_allgather(jax.numpy.array(jax.process_index())).sum()
os.write(1, f"rank={jax.process_index()} size={jax.process_count()} sum={total}\\n".encode())
"""
SHAPES = {"job": (TWO_BY_TWO, "", 4), "part_of_a_job": (TWO_BY_TWO, "-n 3", 3),
          "laptop": (NO_SLURM, "-n 2", 2),
          "srun": (salloc("-N2 -n2", INSTEP_ROUTE="srun"), "", 2)}


def assert_one_world(result, size, launches=1):
    assert [(rank["size"], rank["sum"])
            for rank in result.ranks] == [(size, sum(range(size)))] * size * launches, result


def start(lab, script, where):
    """With Open MPI loaded, whose variables JAX reads."""
    ours, _, rest = lab.environment(where)["PATH"].partition(":")
    return lab.start(script, where,
                     PATH=f"{ours}:{lab.launcher_directory(OPEN_MPI)}:{rest}:{CACHE}/py-spy/bin")


@table("where, options, size", SHAPES)
def test_pytorch_forms_one_group(lab, where, options, size):
    lab.write("train.py", TRAIN)
    assert_one_world(start(lab, f"mpirun --torch-env {options} {PYTHON} train.py", where).wait(200),
                     size)


def test_two_pytorch_launches_share_their_nodes(lab):
    lab.write("train.py", TRAIN)
    command = f"mpirun --torch-env -N 1 {PYTHON} train.py"
    assert_one_world(start(lab, f"{command} & {command}; wait", TWO_BY_TWO).wait(200), 2,
                     launches=2)


def test_a_stalled_pytorch_job_shows_the_scripts_lines(lab):
    lab.write("train.py", TRAIN)
    launch = start(lab, f"INSTEP_HANG_CHECK=5 mpirun --torch-env -n 2 {PYTHON} train.py stall",
                   NO_SLURM)
    launch.until(lambda: "load_batch  train.py:5" in launch.so_far().err, "the stacks", 200)
    launch.signal(signal.SIGINT)
    result = launch.wait()
    assert "average_gradients  train.py:7" in result.err, result
    assert "pybind11::" not in result.err, result


@table("where, options, size", SHAPES)
def test_jax_finds_its_peers_with_no_arguments(lab, where, options, size):
    lab.write("solve.py", JAX)
    assert_one_world(start(lab, f"mpirun {options} {PYTHON} solve.py", where).wait(200), size)
