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
    # Unoptimized, to save time: the other tests run an optimized build.
    run("cmake", "-S", "src", "-B", "build", "-DBUILD_TESTING=OFF", "-DCMAKE_BUILD_TYPE=None",
        "-DCMAKE_DISABLE_FIND_PACKAGE_GTest=ON", "-DCMAKE_DISABLE_FIND_PACKAGE_MPI=ON")
    run("cmake", "--build", "build", "--parallel", "2")
    run("cmake", "--install", "build", "--prefix", lab / "prefix")
    shutil.rmtree(lab / "src")
    shutil.rmtree(lab / "build")
    lab.app(MPICH)
    lab.run("PATH=$PWD/prefix/libexec/instep:/usr/bin mpirun ./app", TWO_BY_TWO).on("n1 n1 n2 n2")
