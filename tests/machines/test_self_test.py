"""instep --self-test on real kernels."""

import pytest

from rig import LOGIN, OPEN_MPI
from rig.self_test import rows_of, self_test


@pytest.mark.timeout(900)
def test_it_passes(lab):
    result = self_test(lab, OPEN_MPI, LOGIN, "-N2 -n2 --gpus-per-node=2", timeout=850)
    rows = rows_of(result.ok())
    for check in ("world", "binding", "GPUs", "accounting", "signals", "stacks", "spawn"):
        assert rows[check].startswith("ok: "), result
