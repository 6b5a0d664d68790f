"""Interfaces that lead to no other node are kept from the library, which would hang on them."""

from rig import LIBRARIES, OPEN_MPI, salloc, sbatch
from rig.pairings import ON_TWO_NODES, row
from rig.routes import for_libraries, srun_serves, table


def bridge(name, address):
    return (f"ip link add {name} up type bridge; ip addr add {address} dev {name}; "
            f"ip link add {name}-port master {name} up type veth peer name {name}-inner; "
            f"ip link set {name}-inner up; ")


# The same addresses on every node.
BRIDGES = (bridge("docker0", "172.17.0.1/16") + bridge("virbr0", "192.168.122.1/24")
           + bridge("cni0", "fd00:10::1/64"))
# The node's own address moves to a bridge, as on a host of virtual machines.
UPLINK = """address=$(ip -br -4 addr show eth0 | grep -o '10[0-9./]*'); ip addr flush dev eth0
            ip link add br0 up type bridge; ip link set eth0 master br0
            ip addr add $address dev br0; """
TWO_NODES = salloc("-N2 -n2")
EXCLUDE = "OMPI_MCA_btl_tcp_if_exclude"


@row(ON_TWO_NODES)
def test_every_route_runs_and_says_nothing(on):
    on.boot(node_setup=BRIDGES)
    on.run(on.app()).on("n1 n2")


@for_libraries(LIBRARIES.values())
def test_every_library_runs(boot, library):
    lab = boot(node_setup=BRIDGES)
    lab.app(library)
    lab.run("mpirun ./app", TWO_NODES).on("n1 n2")


@table("route", {route: route for route in ("vendor", "direct")
                 if route == "vendor" or srun_serves(OPEN_MPI)})
def test_mpirun_on_a_node_with_bridges(boot, route):
    lab = boot(node_setup=BRIDGES)
    lab.app(OPEN_MPI)
    result = lab.run(f"mpirun --route={route} --explain --dry-run ./app >plan 2>&1\n"
                     f"mpirun --route={route} ./app", sbatch("-N2 -n2 -w n1,n2"))
    assert "docker0 (172.17.0.1)" in (lab / "plan").read_text()
    result.on("n1 n2")


def test_explain_on_a_login_node_says_what_each_node_left_out(boot):
    lab = boot(node_setup=BRIDGES)
    lab.app(OPEN_MPI)
    result = lab.run("mpirun --explain ./app", TWO_NODES).world(2, quiet=False)
    [line] = [line for line in result.err.splitlines() if "n2" in line and "docker0" in line]
    for words in ("docker0 (172.17.0.1), a bridge with no port", "virbr0", "fd00:10::1"):
        assert words in line
    assert "eth0" not in line


def test_a_bridge_that_leads_to_the_other_nodes_is_used(boot):
    lab = boot(node_setup=UPLINK + BRIDGES)
    lab.app(OPEN_MPI)
    result = lab.run("mpirun ./app", TWO_NODES, SHOW=f"{EXCLUDE} FI_TCP_IFACE").on("n1 n2")
    assert set(result.column(EXCLUDE)) == {"127.0.0.1/8,docker0,virbr0,cni0"}
    assert set(result.column("FI_TCP_IFACE")) == {"br0"}


@table("line, file", {
    "an option": ("mpirun --mca btl_tcp_if_include eth0", ""),
    "a variable": ("OMPI_MCA_btl_tcp_if_include=eth0 mpirun", ""),
    "a file": ("mpirun", "# ours\r\nbtl_tcp_if_include\t= eth0\r\n"),
    "one node": ("mpirun -n 1", ""),
    "the switch": ("INSTEP_WORKAROUND_OFF=dead_ends mpirun", ""),
})
def test_nothing_is_left_out(boot, line, file):
    lab = boot(node_setup=BRIDGES)
    lab.app(OPEN_MPI, "report")
    lab.write(".openmpi/mca-params.conf", file)
    assert set(lab.run(f"{line} ./app", TWO_NODES, SHOW=EXCLUDE).ok().column(EXCLUDE)) == {None}
