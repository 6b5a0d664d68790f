"""The .deb and the tarball each run a job, far from where they were built."""

import subprocess

import pytest

from rig import MPICH, OPEN_MPI
from rig.routes import TWO_BY_TWO

JOB = "mpirun ./mpich && mpirun --route=native -n 2 ./openmpi"


def package(lab, generator, pattern):
    lab.app(MPICH, name="mpich")
    lab.app(OPEN_MPI, name="openmpi")
    subprocess.run(["cpack", "-G", generator, "-B", lab / "packages"], cwd=lab.workshop.build,
                   check=True)
    [path] = (lab / "packages").glob(pattern)
    return path


def assert_both_ran(result):
    assert sorted(result.ok().column("size")) == [2, 2, 4, 4, 4, 4]


@pytest.fixture
def lab(boot):
    return boot(ordinary_user=False)


def test_the_tarball_after_a_move(lab):
    tarball = package(lab, "TGZ", "*.tar.gz")
    assert_both_ran(lab.run(f"""tar xf {tarball} && mv instep-* 'some where'
        PATH="$PWD/some where/libexec/instep:/usr/bin"; {JOB}""", TWO_BY_TWO))


def test_the_deb(lab):
    deb = package(lab, "DEB", "*.deb")
    depends = lab.run(f"dpkg-deb --field {deb} Depends").ok().out
    for library in ("libc6", "libelf", "libhwloc", "libpmix", "libssl"):
        assert library in depends
    assert "boost" not in depends and "slurm" not in depends

    # dpkg unpacks it under a root of its own, where the machine's packages count as installed.
    lab.run(f"""mkdir -p root/var/lib/dpkg && cp /var/lib/dpkg/status root/var/lib/dpkg
        PATH=/usr/sbin:/usr/bin dpkg --root=root --log=/dev/null --unpack {deb}""").ok(quiet=False)
    assert [path.name for path in (lab / "root/usr/bin").iterdir()] == ["instep"]
    assert any((lab / "root/usr/share/instep/modulefiles/instep").iterdir())
    assert_both_ran(lab.run(f"PATH=$PWD/root/usr/libexec/instep:/usr/bin; {JOB}", TWO_BY_TWO))
