"""Commands that give a node of the cluster more interfaces, for Shape's node_setup."""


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
