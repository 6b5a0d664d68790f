"""Host lists that name the job's nodes otherwise than Slurm does."""

from rig import MPICH, salloc
from rig.routes import table

# Each node has a second address, which only the node itself knows to be its own.
SECOND_NETWORK = dict(
    node_setup='ip addr add "10.88.0.$(hostname | tr -d n)/24" dev eth0',
    setup="printf '10.88.0.%s fast%s\\n' 1 1 2 2 3 3 >>hosts")


@table("second, first", {
    "addresses": ("10.77.0.2", "10.77.0.1"),
    "a suffix": ("n2-ib0", "n1-ib0.example.org"),
    "addresses on another network": ("10.88.0.2", "10.88.0.1"),
    "names on another network": ("fast2", "fast1"),
})
def test_a_host_file_names_the_nodes_by(boot, second, first):
    lab = boot(**SECOND_NETWORK)
    lab.app(MPICH, "report")
    lab.write("hosts", f"{second}:2\n{first}:1\n")
    lab.run("mpirun -f hosts ./app", salloc("-w n[1-2] --ntasks-per-node=2")).on("n2 n2 n1")


def test_another_nodes_address_is_still_refused(boot):
    lab = boot(**SECOND_NETWORK)
    lab.run("mpirun -host 10.88.0.3 true", salloc("-w n[1-2]")).refused("10.88.0.3", "n[1-2]")
