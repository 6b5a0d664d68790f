"""An address that two nodes both have is kept from the library, which would hang on it."""

from rig import LIBRARIES, OPEN_MPI, salloc
from rig.networks import BRIDGES, UPLINK, bridge
from rig.pairings import ON_TWO_NODES, row
from rig.routes import for_libraries, table

TWO_NODES = salloc("-N2 -n2")
INCLUDE = "OMPI_MCA_btl_tcp_if_include"


@row(ON_TWO_NODES)
def test_every_route_runs_and_says_nothing(on):
    on.boot(node_setup=BRIDGES)
    on.run(on.app()).on("n1 n2")


@for_libraries(LIBRARIES.values())
def test_every_library_runs(boot, library):
    lab = boot(node_setup=BRIDGES)
    lab.app(library)
    lab.run("mpirun ./app", TWO_NODES).on("n1 n2")


def test_explain_says_what_each_node_left_out(boot):
    lab = boot(node_setup=BRIDGES)
    lab.app(OPEN_MPI)
    result = lab.run("mpirun --explain ./app", TWO_NODES).world(2, quiet=False)
    [line] = [line for line in result.err.splitlines() if "n2" in line and "docker0" in line]
    for words in ("docker0 (172.17.0.1)", "virbr0", "fd00:10::1"):
        assert words in line
    assert "eth0" not in line


def test_a_bridge_that_leads_to_the_other_nodes_is_used(boot):
    lab = boot(node_setup=UPLINK + BRIDGES)
    lab.app(OPEN_MPI)
    result = lab.run("mpirun ./app", TWO_NODES, SHOW=f"{INCLUDE} FI_TCP_IFACE").on("n1 n2")
    assert set(result.column(INCLUDE)) == set(result.column("FI_TCP_IFACE")) == {"br0"}


def test_a_bridge_with_an_address_of_its_own_is_left_alone(boot):
    lab = boot(node_setup=bridge("docker0", "172.17.$(hostname | tr -d n).1/24"))
    lab.app(OPEN_MPI, "report")
    assert set(lab.run("mpirun ./app", TWO_NODES, SHOW=INCLUDE).ok().column(INCLUDE)) == {None}


@table("line, file, value", {
    "an option": ("mpirun --mca btl_tcp_if_include 10.77.0.0/16 ./app", "", "10.77.0.0/16"),
    "a file": ("mpirun ./app", "# ours\nbtl_tcp_if_include\t= eth0\n", None),
    "a wrapper": ("mpirun env OMPI_MCA_btl_tcp_if_exclude=lo,docker0,virbr0,cni0 ./app", "", None),
    "one node": ("mpirun -host n1:2 --oversubscribe -n 2 ./app", "", None),
})
def test_another_choice_is_respected(boot, line, file, value):
    lab = boot(node_setup=BRIDGES)
    lab.app(OPEN_MPI)
    lab.write(".openmpi/mca-params.conf", file)
    assert lab.run(line, TWO_NODES, SHOW=INCLUDE).world(2).column(INCLUDE) == [value] * 2


def test_a_wrapped_program_that_hangs_is_told_of_the_address(boot):
    lab = boot(node_setup=BRIDGES)
    lab.write("run.sh", "#!/bin/sh\nexec sleep 600\n", 0o755)
    result = lab.run("mpirun --library=openmpi --timeout 1 ./run.sh", TWO_NODES)
    assert result.status == 110 and "172.17.0.1" in result.err and "docker0" in result.err, result
