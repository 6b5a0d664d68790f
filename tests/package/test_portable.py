"""The packages of ./run package, which are in the directory that INSTEP_PACKAGES names."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from rig import CACHE, LIBRARIES, MPICH, NO_SLURM, OPEN_MPI
from rig.routes import TWO_BY_TWO, for_libraries

[SYSROOT] = (CACHE / "toolchain/bundle").glob("*/sysroot")


def package(pattern):
    [path] = Path(os.environ["INSTEP_PACKAGES"]).glob(pattern)
    return path


def output(*command, **options):
    return subprocess.check_output(command, text=True, timeout=60, **options)


def is_elf(path):
    return path.is_file() and path.read_bytes()[:4] == b"\x7fELF"


@pytest.fixture(scope="session", autouse=True)
def prefix(workshop):
    """The tarball, unpacked and renamed. Every lab runs this instep."""
    workshop.prefix = workshop.directory / "unpacked"
    workshop.prefix.mkdir()
    output("tar", "-xf", package("*.tar.gz"), "-C", workshop.prefix, "--strip-components=1")
    return workshop.prefix


def test_no_symbol_is_newer_than_glibc_2_28(prefix):
    newest = {}
    for path in filter(is_elf, prefix.rglob("*")):
        needed = re.findall(r"Name: GLIBC_(\S+)", output("readelf", "--version-info", path))
        newest[path.name] = max((tuple(map(int, each.split("."))) for each in needed), default=())
    assert newest["instep"] and newest["libpmix.so.2"]
    assert {name: version for name, version in newest.items() if version > (2, 28)} == {}


def test_the_rank_helper_loads_nothing_from_a_ranks_image(prefix):
    assert "no dynamic section" in output("readelf", "--dynamic", prefix / "lib/instep/instep-rank")


def test_libraries_are_sought_only_in_the_package(prefix):
    places = {place for path in filter(is_elf, prefix.rglob("*"))
              for found in re.findall(r"path: \[(.*)\]", output("readelf", "--dynamic", path))
              for place in found.split(":")}
    assert places and all(place.startswith("$ORIGIN") for place in places), places


def test_it_runs_beside_nothing_but_glibc_2_28(prefix, tmp_path):
    for directory in ("proc", "sys", "dev", "tmp"):
        (tmp_path / directory).mkdir()
    shutil.copytree(SYSROOT / "lib64", tmp_path / "lib64", symlinks=True)
    shutil.copy(SYSROOT / "usr/bin/getconf", tmp_path)
    shutil.copytree(prefix, tmp_path / "instep", symlinks=True)

    def there(*command):
        enter = 'for each in proc sys dev; do mount --rbind /$each $each; done; exec chroot . "$@"'
        return output("unshare", "--mount", "sh", "-ec", enter, "sh", *command, cwd=tmp_path,
                      env={"PATH": "/usr/sbin:/usr/bin"}, stderr=subprocess.STDOUT)

    modules = sorted((prefix / "lib/instep").glob("*.so"))
    assert len(modules) >= 3
    for module in modules:
        assert "not found" not in there(f"/lib64/{next(SYSROOT.glob('lib64/ld-2*')).name}",
                                        "--list", f"/instep/{module.relative_to(prefix)}")
    # This starts the PMIx server, and binds through hwloc.
    assert there("/instep/libexec/instep/mpirun", "--library=openmpi", "-n", "2", "--bind-to",
                 "hwthread", "/getconf", "GNU_LIBC_VERSION") == "glibc 2.28\n" * 2


@for_libraries(LIBRARIES.values())
def test_a_launch_without_slurm(lab, library):
    lab.app(library)
    assert lab.run("mpirun -n 2 ./app", NO_SLURM).ok().column("size") == [2, 2]


@for_libraries([OPEN_MPI, LIBRARIES["ompi5"], MPICH])
def test_a_job_on_two_nodes(lab, library):
    lab.app(library)
    result = lab.run("mpirun ./app", TWO_BY_TWO).ok()
    assert result.column("size") == [4] * 4
    assert result.column("host") == ["n1", "n1", "n2", "n2"]


def test_the_libraries_of_a_users_modules_do_not_replace_its_own(lab, prefix):
    for library in (prefix / "lib/instep/bundled/lib").glob("*.so*"):
        lab.write(f"modules/{library.name}", "not a library")
    result = lab.run("LD_LIBRARY_PATH=$PWD/modules mpirun --library=openmpi -n 2 "
                     "--bind-to hwthread /bin/echo ran", NO_SLURM)
    assert result.ok().out == "ran\n" * 2


def assert_runs_a_job(lab, prefix):
    lab.app(MPICH)
    result = lab.run(f"{prefix}/libexec/instep/mpirun ./app", TWO_BY_TWO)
    assert result.ok().column("size") == [4] * 4


def test_the_rpm(lab):
    rpm = package("*.rpm")
    required = output("rpm", "-qp", "--requires", rpm).splitlines()
    assert [each for each in required if not each.startswith("rpmlib(")] == ["glibc >= 2.28"]
    assert ".so" not in output("rpm", "-qp", "--provides", rpm)
    assert [path for path in output("rpm", "-qpl", rpm).split() if "instep" not in path] == []

    # Debian's glibc is in no RPM database.
    output("rpm", "--install", "--force-debian", "--nodeps", "--dbpath", lab / "database",
           "--prefix", lab / "installed", rpm)
    assert_runs_a_job(lab, lab / "installed")


def test_the_deb(lab):
    assert output("dpkg-deb", "--field", package("*.deb"), "Depends") == "libc6 (>= 2.28)\n"
    output("dpkg-deb", "--extract", package("*.deb"), lab / "root")
    assert_runs_a_job(lab, lab / "root/usr")
