"""The tour of the code names files that exist."""

import re
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]


def test_every_file_that_is_named_exists():
    named = set()
    for page in ("docs/architecture.md", "CONTRIBUTING.md"):
        named |= set(re.findall(r"`(?:src/)?([a-z_/]+\.(?:cpp|h))`", (SOURCE / page).read_text()))
    files = [str(path) for folder in ("src", "tests") for path in (SOURCE / folder).rglob("*")]
    assert len(named) > 30
    assert [name for name in named if not any(path.endswith("/" + name) for path in files)] == []
