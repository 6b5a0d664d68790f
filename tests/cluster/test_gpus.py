"""--gpus-per-rank and the picture of a node, with stand-in devices on topologies from files."""

import pytest

from rig import LIBRARIES, MPICH, NO_SLURM, OPEN_MPI, salloc, sbatch
from rig.routes import HOLD, table
from rig.topology import AMD, INTEL, node_xml

CUDA = "CUDA_VISIBLE_DEVICES"
BACKWARD = [3, 2, 1, 0]
WHOLE_NODES = "-N2 --exclusive --gres=gpu:4"
MPIRUN = "HWLOC_XMLFILE=$PWD/node.xml mpirun"
PICTURE = """\
: 2 sockets, 4 NUMA domains, 16 cores, 4 GPUs
  socket 0  domain 0  cores 0-3    [0 0 0 0]
                      GPUs         [3: rank 0]
            domain 1  cores 4-7    [1 1 1 1]
                      GPUs         [2: rank 1]
  socket 1  domain 2  cores 8-11   [2 2 2 2]
                      GPUs         [1: rank 2]
            domain 3  cores 12-15  [3 3 3 3]
                      GPUs         [0: rank 3]
"""


@pytest.fixture
def lab(boot):
    lab = boot(cpus=16, gpus=4)
    lab.write("node.xml", node_xml(BACKWARD))
    lab.app(MPICH, "report")
    return lab


def explained_node(result):
    """The part of --explain under the topic "node", without the margin."""
    lines = result.err[result.err.index("\nnode "):].splitlines()[1:]
    return "".join(line[13:] + "\n" for line in lines)


@table("options, visible", {
    "the nearest": ("-ppn 4 --gpus-per-rank 1", "3 2 1 0 " * 2),
    "two each": ("-ppn 2 --gpus-per-rank 2", "2,3 0,1 " * 2),
    "shared evenly": ("-ppn 8 --gpus-per-rank 1", "3 3 2 2 1 1 0 0 " * 2),
    "after a mapping": ("-n 4 -ppn 4 --map-by socket --bind-to core --gpus-per-rank 2",
                        "2,3 0,1 2,3 0,1"),
    "natively": ("--route=native -n 4 -ppn 4 --gpus-per-rank 1", "3 2 1 0"),
    "as Slurm's tasks": ("--route=srun -ppn 4 --gpus-per-rank 1", "3 2 1 0 " * 2),
    "within a list": (f"-genv {CUDA} 0,2 -ppn 2 --gpus-per-rank 1", "2 0 " * 2),
    "a list for each program": (f"--gpus-per-rank 1 -ppn 2 -n 1 -env {CUDA} 1 ./app : "
                                f"-n 1 -env {CUDA} 3", "1 3"),
    "all without the option": ("-ppn 2", "0,1,2,3 " * 4),
})
def test_in_a_job(lab, options, visible):
    result = lab.run(f"{MPIRUN} {options} ./app", sbatch(WHOLE_NODES) if "native" in options
                     else salloc(WHOLE_NODES), SHOW=CUDA)
    assert result.world(len(visible.split())).column(CUDA) == visible.split()


def test_a_list_that_the_script_narrowed_holds_on_every_node(lab):
    result = lab.run(f"{CUDA}=0,1 {MPIRUN} -ppn 2 --gpus-per-rank 1 --report-bindings ./app",
                     sbatch(WHOLE_NODES), SHOW=CUDA)
    assert result.world(4, quiet=False).column(CUDA) == ["1", "0"] * 2
    assert result.bindings == [set(range(8, 12)), set(range(12, 16))] * 2


@table("options, cores", {
    "bound to cores": ("--bind-to core", [{0}, {4}, {8}, {12}]),
    "of a named width": ("--cpus-per-rank 2", [{0, 1}, {4, 5}, {8, 9}, {12, 13}]),
})
def test_narrow_ranks_move_to_their_gpus(lab, options, cores):
    result = lab.run(f"{MPIRUN} -n 4 {options} --gpus-per-rank 1 --report-bindings ./app",
                     salloc("-N1 --exclusive --gres=gpu:4"), SHOW=CUDA)
    assert result.world(4, quiet=False).column(CUDA) == ["3", "2", "1", "0"]
    assert result.bindings == cores


@table("library", {str(each): each for each in [OPEN_MPI, LIBRARIES["impi"]]})
def test_where_only_slurms_list_tells_of_them(lab, library):
    lab.app(library)
    result = lab.run("mpirun --gpus-per-rank 1 ./app",
                     salloc("-N2 --ntasks-per-node=2 --gres=gpu:2"), SHOW=CUDA)
    assert result.world(4).column(CUDA) == ["0", "1"] * 2


def test_spawned_ranks_take_the_next_gpus(lab):
    lab.app(OPEN_MPI, "spawner")
    result = lab.run("mpirun -n 1 --gpus-per-rank 1 ./app spawn 3",
                     salloc("-N1 -n4 --gres=gpu:4"), SHOW=CUDA).world(1)
    assert sorted(each[CUDA] for each in result.ranks + result.records("child")) == list("0123")


def test_launches_side_by_side_take_different_gpus(lab):
    lab.write("node.xml", node_xml([0, 0, 0, 0]))
    launch = lab.start(f"""for case in 1 2 3 4; do
            {MPIRUN} -n 1 --gpus-per-rank 1 sh -c 'echo gpu=${CUDA}; {HOLD}' &
        done; wait""", salloc("-N1 -n4 -c4 --gres=gpu:4"))
    launch.until_output("gpu=", 4)
    assert sorted(launch.release().ok().lines) == ["gpu=0", "gpu=1", "gpu=2", "gpu=3"]


@table("device, variable", {"amd": (AMD, "ROCR_VISIBLE_DEVICES"),
                            "intel": (INTEL, "ZE_AFFINITY_MASK")})
def test_each_vendor_has_its_variable(lab, device, variable):
    lab.write("node.xml", node_xml([3, 3, 1, 1, 0, 0, 2, 2], sockets=1, device=device))
    result = lab.run(f"{MPIRUN} -n 8 --gpus-per-rank 1 ./app", salloc("-N1 -n8 -c2"),
                     SHOW=f"{variable} {CUDA}")
    assert result.world(8).column(variable) == list("45236701")
    assert result.column(CUDA) == [None] * 8


def test_each_node_is_drawn_and_explain_foresees_it(lab):
    result = lab.run(f"{MPIRUN} -ppn 4 --gpus-per-rank 1 --explain --report-bindings ./app",
                     sbatch(WHOLE_NODES)).world(8, quiet=False)
    assert "\nn1" + PICTURE in result.err and "\nn2: 2 sockets" in result.err
    assert explained_node(result).startswith("n1" + PICTURE)


@table("where", {"without a job": NO_SLURM, "in a job": salloc("-N1 --exclusive")})
def test_a_node_that_one_is_not_on(lab, where):
    lab.write("node.xml", "\ufeff\n" + node_xml(BACKWARD).replace("\n", "\r\n"))
    result = lab.run("mpirun --dry-run --topology node.xml -n 4 --gpus-per-rank 1 ./app", where)
    assert explained_node(result.ok(quiet=False)) == "node.xml" + PICTURE
    assert "topology" not in result.out and not result.ranks


@table("command, words", {
    "no GPU in the job": ("mpirun -n 1 --gpus-per-rank 1", "the launch has none on n1"),
    "too few": (f"{CUDA}=0 mpirun -n 1 --gpus-per-rank 2", "2 GPUs: the launch has 1 on n1"),
    "none each": ("mpirun --gpus-per-rank 0", "--gpus-per-rank"),
    "two ways": ("mpirun --gpus-per-rank 1 -gpus-per-proc 1", "contradicts"),
    "the direct route": ("mpirun --route=direct --gpus-per-rank 1", "a choice of GPUs"),
    "a topology for a launch": ("mpirun --topology node.xml", "goes with --dry-run"),
    "a missing topology": ("mpirun --dry-run --topology none.xml", "none.xml"),
    "not a topology": ("mpirun --dry-run --topology app", "not a topology"),
    "too few there": ("mpirun --dry-run --topology node.xml --gpus-per-rank 5", "4 on node.xml"),
})
def test_refusals(lab, command, words):
    lab.run(f"{command} ./app", salloc("-N1 -n2")).refused(words)


@table("option", {"hydra": "-membind bind",
                  "open mpi": "--mca hwloc_base_mem_alloc_policy local_only"})
def test_memory_is_bound_as_the_dialect_asks(lab, option):
    assert "policy: bind" in lab.run(f"mpirun -n 1 {option} numactl --show", NO_SLURM).ok().lines
