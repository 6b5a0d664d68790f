from pathlib import Path

from spack_repo.builtin.build_systems.cmake import CMakePackage

from spack.package import EnvironmentModifications, conflicts, depends_on, requires, version


class Instep(CMakePackage):
    """A drop-in mpirun and mpiexec for Slurm clusters, with any MPI library."""

    git = Path(__file__).resolve().parents[6].as_uri()  # the clone that holds this recipe

    version("main", branch="main")

    depends_on("c", type="build")
    depends_on("cxx", type="build")
    depends_on("cmake@3.20:", type="build")
    depends_on("pkgconfig", type="build")
    depends_on("boost@1.74: +filesystem +program_options +pic")
    depends_on("fmt@8.1:")
    depends_on("nlohmann-json@3.11:")
    depends_on("elfutils")
    depends_on("hwloc@2.1:")
    depends_on("openssl@1.1.1:")
    depends_on("pmix@4.2:")

    requires("platform=linux")
    conflicts("%gcc@:10", msg="instep is written in C++20")

    def cmake_args(self) -> list:
        return [self.define("BUILD_TESTING", False)]

    def setup_run_environment(self, env: EnvironmentModifications) -> None:
        env.prepend_path("PATH", self.prefix.libexec.instep)
        env.prepend_path("MANPATH", self.prefix.share.instep.man)
