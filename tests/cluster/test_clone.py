"""The plain CMake commands, on a clone, with neither GoogleTest nor an MPI."""

import shutil
import subprocess

import pytest

from rig import MPICH, SOURCE
from rig.routes import TWO_BY_TWO


@pytest.mark.timeout(850)
def test_from_a_clone_to_a_job(lab):
    def run(*command):
        subprocess.run(command, cwd=lab.directory, check=True)

    # The checkout may be another user's, which git reads only if a file of settings allows it.
    settings = lab.write("gitconfig", "[safe]\ndirectory = *\n")
    run("env", f"GIT_CONFIG_GLOBAL={settings}", "git", "clone", "-q", f"file://{SOURCE}", "src")
    # ./run test leaves a cache of the objects that these very options give.
    cache = lab.workshop.build / "ccache"
    cached = f"env;CCACHE_READONLY=1;CCACHE_DIR={cache};CCACHE_BASEDIR={lab / 'src'};ccache"
    run("cmake", "-S", "src", "-B", "src/build", "-DBUILD_TESTING=OFF", "-DINSTEP_WERROR=ON",
        "-DCMAKE_DISABLE_FIND_PACKAGE_GTest=ON", "-DCMAKE_DISABLE_FIND_PACKAGE_MPI=ON",
        f"-DCMAKE_CXX_COMPILER_LAUNCHER={cached if cache.exists() else ''}", "-GNinja")
    run("cmake", "--build", "src/build", "--parallel", "2")
    run("cmake", "--install", "src/build", "--prefix", lab / "prefix")
    shutil.rmtree(lab / "src")
    lab.app(MPICH)
    lab.run("PATH=$PWD/prefix/libexec/instep:/usr/bin mpirun ./app", TWO_BY_TWO).on("n1 n1 n2 n2")
