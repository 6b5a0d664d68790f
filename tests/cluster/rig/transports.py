"""What each library says of the transports that it has chosen."""

import re

# family: (the variables that make it say so, what to look for)
ACCOUNTS = {
    "openmpi": ({"OMPI_MCA_pml_base_verbose": "10", "OMPI_MCA_btl_base_verbose": "30"},
                r"component \w+ selected|Using \w+ btl"),
    "mpich": ({"UCX_LOG_LEVEL": "info"}, r"\b(?:tag|am|rma)\([^)]*\)"),
    "mvapich": ({"UCX_LOG_LEVEL": "info"}, r"\b(?:tag|am|rma)\([^)]*\)"),
    "intel": ({"I_MPI_DEBUG": "2"}, r"libfabric provider: \S+"),
}


def transports(lab, library, command, where, **env):
    """The transports of a launch of two ranks, and its result."""
    variables, pattern = ACCOUNTS[library.family]
    result = lab.run(command, where, **variables, **env).ok(quiet=False)
    found = set(re.findall(pattern, result.out + result.err))
    assert found and result.out.count("size=2 ") == 2, result
    return found, result
