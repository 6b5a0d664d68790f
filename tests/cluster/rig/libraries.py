"""The MPI libraries on this machine, and the test programs built against them."""

import hashlib
import os
import subprocess
import sysconfig
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from .cluster import CACHE, PATIENCE, SOURCE, SYSTEM_PATH, CannotRun

MULTIARCH = sysconfig.get_config_var("MULTIARCH")
SLURM_HAS_PMIX = any(Path(f"/usr/lib/{MULTIARCH}/slurm-wlm").glob("mpi_pmix*.so"))
DEBIAN_HAS_OPEN_MPI_4 = any(Path(f"/usr/lib/{MULTIARCH}").glob("libopen-rte.so*"))
DEBIAN_HAS_OPEN_MPI_6 = any(Path(f"/usr/lib/{MULTIARCH}").glob("libopen_mpi.so*"))

# name: (source, flags)
PROGRAMS = {
    "probe": ("probe.c", ["-rdynamic"]),
    "spawner": ("probe.c", ["-rdynamic", "-DWITH_SPAWN"]),
    "spawner.so": ("probe.c", ["-shared", "-fPIC", "-DWITH_SPAWN"]),
    "plugin_host": ("plugin_host.c", ["-ldl"]),
    "ports": ("ports.c", ["-rdynamic"]),
    "sessions": ("sessions.c", ["-rdynamic"]),
    "report": ("report.c", ["-rdynamic"]),
    "told": ("told.c", ["-ldl", "-Wno-deprecated-declarations",
                        f"-I/usr/lib/{MULTIARCH}/pmix2/include"]),
    "actor": ("actor.c", ["-rdynamic"]),
    "all_abort": ("all_abort.c", []),
    "hello": ("hello.c", []),
    "short_run": ("short_run.c", []),
    "halo": ("halo.c", ["-g", "-rdynamic"]),
    "deadlock": ("deadlock.c", ["-g"]),
    "silent": ("silent.c", ["-g", "-pthread"]),
    "writer": ("writer.c", []),
    "fake_cuda.so": ("fake_cuda.c", ["-shared", "-fPIC"]),
    "tickets": ("tickets.c", ["-g", "-pthread"]),
    "own_handlers": ("own_handlers.c", ["-pthread"]),
    "single_copy": ("single_copy.c", []),
    "trusts_parent": ("single_copy.c", ["-DTRUSTS_PARENT"]),
    "verbs": ("verbs.c", ["-libverbs"]),
    "as_infiniband.so": ("as_infiniband.c", ["-shared", "-fPIC", "-libverbs"]),
    "pmi2_client": ("pmi2_client.c", ["-lpmi2"]),
    "pmix_lookup": ("pmix_lookup.c", [f"-I/usr/lib/{MULTIARCH}/pmix2/include", "-lpmix"]),
    "pmix_memory": ("pmix_memory.c", [f"-I/usr/lib/{MULTIARCH}/pmix2/include", "-lpmix"]),
    "pmix_barrier": ("pmix_barrier.c", [f"-I/usr/lib/{MULTIARCH}/pmix2/include", "-lpmix"]),
}


def require_slurms_pmix():
    if not SLURM_HAS_PMIX:
        raise CannotRun("this Slurm has no PMIx plugin")


@dataclass(frozen=True)
class Library:
    name: str
    family: str  # as --library names it
    launcher: str  # its own
    compiler: tuple

    def __str__(self):
        return self.name

    def require(self):
        if not os.path.exists(self.launcher):
            raise CannotRun(f"{self} is not installed: see tests/lab/mpis")

    def program(self, name):
        """The path of one of PROGRAMS, built when its sources have changed."""
        self.require()
        source, flags = PROGRAMS[name]
        if self.name == "mpich" and not self._shares_memory:
            flags = [*flags, "-DWITHOUT_SHARED_MEMORY"]
        return self._build(name, source, flags)

    @cached_property
    def _shares_memory(self):
        """Debian's MPICH 5 gives each rank a shared-memory domain of its own, whatever starts it.

        The probe then groups ranks by host name, and cannot check what the library was told.
        """
        probe = self._build("probe", *PROGRAMS["probe"])
        reports = subprocess.check_output([self.launcher, "-launcher", "fork", "-n", "2", probe],
                                          env={"PATH": SYSTEM_PATH}, stdin=subprocess.DEVNULL,
                                          text=True, timeout=PATIENCE)
        return reports.count(" local=1 ") != 2

    def _build(self, name, source, flags):
        directory = SOURCE / "tests/programs"
        command = [self.compiler[0], "-Wall", "-Wl,--no-as-needed", *self.compiler[1:], *flags]
        inputs = "".join(path.read_text()
                         for path in [directory / source, *sorted(directory.glob("*.h"))])
        digest = hashlib.sha256((inputs + str(command)).encode()).hexdigest()[:12]
        path = CACHE / "programs" / f"{name}-{self.name}-{digest}"
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            unfinished = f"{path}.{os.getpid()}"
            # Open MPI's wrapper reads settings from the home directory, and may insist on one.
            subprocess.run([*command, directory / source, "-o", unfinished],
                           env={"PATH": SYSTEM_PATH, "HOME": str(path.parent)}, check=True)
            os.rename(unfinished, path)
        return path


def _from_debian(name):
    return Library(name, name, f"/usr/bin/mpirun.{name}", (f"/usr/bin/mpicc.{name}",))


def _from_conda_forge(name, family):
    prefix = CACHE / "mpi" / name
    # Intel's runtime ships no headers; it shares MPICH's ABI.
    headers = f"/usr/include/{MULTIARCH}/mpich" if family == "intel" else prefix / "include"
    return Library(name, family, f"{prefix}/bin/mpiexec",
                   ("gcc", f"-I{headers}", f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib", "-lmpi"))


# Debian's two, and the four of tests/lab/mpis.
LIBRARIES = {name: _from_debian(name) for name in ("openmpi", "mpich")} | {
    name: _from_conda_forge(name, family)
    for name, family in [("ompi5", "openmpi"), ("mpich5", "mpich"), ("mvapich4", "mvapich"),
                         ("impi", "intel")]
}
WITH_PMIX_3 = _from_conda_forge("ompi41", "openmpi")
INSTALLED = [library for library in LIBRARIES.values() if os.path.exists(library.launcher)]
OPEN_MPI = LIBRARIES["openmpi"]
MPICH = LIBRARIES["mpich5" if LIBRARIES["mpich5"] in INSTALLED else "mpich"]
