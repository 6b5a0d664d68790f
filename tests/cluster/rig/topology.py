"""Nodes with GPUs, in the XML that lstopo writes."""

NVIDIA = "0302 [10de:20b0]"
AMD = "0380 [1002:7408]"
INTEL = "0380 [8086:0bd6]"


def node_xml(gpus_near, sockets=2, domains=4, cores=16, device=NVIDIA):
    """`gpus_near` has each GPU's NUMA domain, in the order of the bus."""
    def mask(numbers):
        return f"0x{sum(1 << number for number in numbers):08x}"

    def part(kind, index, cpus, inside=""):
        cpuset, nodeset = mask(cpus), mask({cpu * domains // cores for cpu in cpus})
        return (f'<object type="{kind}" os_index="{index}" cpuset="{cpuset}" '
                f'complete_cpuset="{cpuset}" nodeset="{nodeset}" complete_nodeset="{nodeset}">\n'
                f"{inside}</object>\n")

    def share(index, of, total):
        return range(index * total // of, (index + 1) * total // of)

    def domain(index):
        cpus = share(index, domains, cores)
        gpus = [f'<object type="PCIDev" pci_busid="0000:{bus:02x}:00.0" '
                f'pci_type="{device} [0000:0000] a1"/>\n'
                for bus, near in enumerate(gpus_near, 1) if near == index]
        return part("Group", index, cpus, "".join([
            part("NUMANode", index, cpus),
            *(part("Core", cpu, [cpu], part("PU", cpu, [cpu])) for cpu in cpus), *gpus]))

    packages = [part("Package", index, share(index, sockets, cores),
                     "".join(map(domain, share(index, sockets, domains))))
                for index in range(sockets)]
    return ('<?xml version="1.0" encoding="UTF-8"?>\n<topology version="2.0">\n'
            f'{part("Machine", 0, range(cores), "".join(packages))}</topology>\n')
