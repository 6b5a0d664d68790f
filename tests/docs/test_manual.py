"""The option table, --help, the manual and the completions agree."""

import re
import subprocess
from pathlib import Path

import pytest

import shells
from shells import BUILD, SHARE

ROOT = Path(__file__).resolve().parents[2]
PAGES = sorted(SHARE.glob("man/man*/*"))
OPTIONS = SHARE / "man/man7/instep-options.7"
SETTINGS = SHARE / "man/man5/instep.conf.5"
OPTION = r"(?<![\w-])--?([A-Za-z][\w-]*)"


def instep(*arguments):
    return subprocess.run([BUILD / "bin/instep", "--library=none", *arguments],
                          capture_output=True, text=True, env={"INSTEP_SITE_CONFIG": "/dev/null"})


def source(page):
    return re.sub(r"\\f[BIR]", "", page.read_text()).replace("\\-", "-")


def between(text, start, end):
    return text.partition(start)[2].partition(end)[0]


def tags(text):
    return re.findall(r"^\.TP\n(.*)", text, re.M)


def names(lines):
    return {name for line in lines for name in re.findall(OPTION, line)}


def in_manual(end=".SH"):
    return names(tags(between(source(OPTIONS), ".SH OPTIONS", end)))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_pages_are_clean(page):
    result = subprocess.run(["mandoc", "-T", "lint", page], capture_output=True, text=True)
    # What mandoc says of the pages that this machine has installed is not about ours.
    faults = [line for line in (result.stdout + result.stderr).splitlines()
              if "referenced manual not found" not in line]
    assert not faults
    assert not re.findall(r"@[A-Z_]+@", page.read_text())


def test_the_launchers_page_can_be_read_without_the_module():
    page = (SHARE / "man/man1/instep-mpirun.1").read_text()
    for name in "mpirun", "mpiexec":
        assert (SHARE / f"instep/man/man1/{name}.1").read_text() == page


def test_every_page_and_guide_that_the_manual_names_exists():
    text = "".join(map(source, PAGES))
    pages = {f"{name}.{section}" for name, section in re.findall(r"(instep[\w.-]*)\((\d)\)", text)}
    assert pages == {page.name for page in PAGES} - {"instep-mpirun.1"}
    guides = set(re.findall(r"[\w-]+\.md", text))
    assert "user-guide.md" in guides
    assert guides <= {path.name for path in [*ROOT.glob("docs/*"), *ROOT.glob("*.md")]}


def test_help_lists_the_manuals_options():
    text = instep("--help", "all").stdout
    listed = re.findall(r"^  (-\S+)", text, re.M)
    listed += re.findall(r"Also: ((?:-\S+\s+)+?)(?=^ {0,2}\S|Values:|\Z)", text, re.M)
    assert names(listed) == in_manual()
    assert {"np", "oversubscribe", "genv", "xml"} <= in_manual()


def test_the_program_knows_every_option_that_the_pages_mention():
    mentioned = names(map(source, PAGES))
    of_other_programs = {"network", "ntasks-per-node", "hint", "signal", "gpus-per-socket", "junit",
                         "gpus-per-node", "cpus-per-task", "container-image", "constraint", "N2",
                         "m", "cleanenv"}
    ours = mentioned - of_other_programs
    assert [name for name in ours if instep("--help", f"-{name}").returncode] == []
    assert instep("--help", "-network").returncode == 125


@pytest.mark.parametrize("name", ["bash", "zsh", "fish"])
def test_shells_offer_every_option_that_is_not_refused(name, tmp_path):
    shell = shells.start(name, tmp_path)
    try:
        assert names(shell.offers("mpirun -")) == in_manual(end=".SS Refused")
    finally:
        shell.close()


def test_every_key_is_described():
    described = {key for tag in tags(between(source(SETTINGS), ".SH KEYS", ".SH"))
                 for key in tag.partition(" =")[0].split(", ")}
    with_variables = set(re.findall(r"Sets the key (\w+)\.", source(SETTINGS)))
    assert described == with_variables | {"syslog", "record_directory", "mode", "launch_for"}
