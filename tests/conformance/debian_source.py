"""Debian's source packages, from the machine's own archives, whose settings stay as they are."""

import subprocess
import tempfile
from pathlib import Path

from case import WORK


def debian_source(package: str) -> Path:
    """The unpacked source of this release's version of a package."""
    target = WORK / f"{package}-source"
    if target.exists():
        return target
    print(f"Downloading the source of Debian's {package}", flush=True)
    archives = subprocess.check_output(
        ["apt-get", "indextargets", "--format", "deb-src $(REPO_URI) $(RELEASE) $(COMPONENT)",
         "Created-By: Packages", "Origin: Debian"], text=True)
    with tempfile.TemporaryDirectory(dir=WORK) as name:
        directory = Path(name)
        (directory / "lists/partial").mkdir(parents=True)
        (directory / "sources.list").write_text("\n".join(set(archives.splitlines())))
        apt = ["apt-get", "-qq", "-oAPT::Sandbox::User=root", "-oDir::Etc::SourceParts=-",
               f"-oDir::Etc::SourceList={name}/sources.list", f"-oDir::State::Lists={name}/lists",
               f"-oDir::Cache={name}"]
        for command in (["update"], ["source", package]):
            if subprocess.run(apt + command, cwd=name, stdout=subprocess.DEVNULL).returncode:
                raise SystemExit(f"conformance: cannot download {package}; name its source with "
                                 f"--{package}=DIR")
        [unpacked] = (path for path in directory.glob(f"{package}-*") if path.is_dir())
        unpacked.rename(target)
    return target
