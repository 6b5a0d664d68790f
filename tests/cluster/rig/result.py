"""What a script printed, and the checks that most tests make of it."""

import re
from dataclasses import dataclass
from urllib.parse import unquote

NUMBERS = {"rank", "size", "sum", "local", "local_rank", "app", "universe", "pid", "memlock",
           "child", "caught", "read", "by"}


def records(text, first_field):
    """The lines of NAME=VALUE words that begin with `first_field`, as dictionaries."""
    found = []
    for line in text.splitlines():
        if line.startswith(first_field + "="):
            fields = (word.partition("=") for word in line.split())
            found.append({name: int(value) if name in NUMBERS else unquote(value)
                          for name, _, value in fields})
    return sorted(found, key=lambda record: (record[first_field], record.get("by")))


@dataclass(repr=False)
class Result:
    script: str
    status: int | None
    raw: bytes
    err: str

    def __repr__(self):
        return (f"\n$ {self.script[:2000]}\n[status {self.status}]\n"
                f"[stdout]\n{self.out[:3000]}\n[stderr]\n{self.err[:3000]}")

    @property
    def out(self):
        return self.raw.decode(errors="replace")

    @property
    def lines(self):
        return self.out.splitlines()

    @property
    def ranks(self):
        return records(self.out, "rank")

    def records(self, first_field):
        return records(self.out, first_field)

    def column(self, name):
        """One field of each rank's report, in rank order."""
        return [rank.get(name) for rank in self.ranks]

    @property
    def bindings(self):
        """Each rank's CPUs, counted along the picture that Open MPI 4's --report-bindings draws."""
        pictures = re.findall(r"MCW rank (\d+) bound to .*: (\S+)$", self.err, re.M)
        return [{index for index, mark in enumerate(re.findall("[B.]", picture)) if mark == "B"}
                for _, picture in sorted(pictures, key=lambda pair: int(pair[0]))]

    def ok(self, quiet=True):
        assert self.status == 0, self
        assert not (quiet and self.err), self
        return self

    def world(self, size, quiet=True):
        """Checks that one world of `size` ranks ran to its end, and knew who shares a node."""
        self.ok(quiet)
        assert self.column("rank") == list(range(size)), self
        assert self.column("size") == [size] * size, self
        hosts = self.column("host")
        assert self.column("local") == [hosts.count(host) for host in hosts], self
        assert self.column("local_rank") == [hosts[:i].count(hosts[i]) for i in range(size)], self
        assert set(self.column("sum")) <= {None, sum(range(size))}, self
        return self

    def on(self, hosts, quiet=True):
        """Checks for one world whose ranks ran, in order, on `hosts`: "n1 n1 n2"."""
        self.world(len(hosts.split()), quiet)
        assert self.column("host") == hosts.split(), self
        return self

    def says(self, *words):
        """Checks that instep printed exactly one message, with these words in it."""
        assert sum(line.startswith("instep: ") for line in self.err.splitlines()) == 1, self
        message = self.err[self.err.index("instep: "):]
        for word in words:
            assert word in message, f"no {word!r} in the message{self}"
        return self

    def fails(self, status, *words):
        assert self.status == status, self
        return self.says(*words)

    def refused(self, *words, status=125):
        """Checks for one message and nothing else."""
        self.fails(status, *words)
        assert self.err.startswith("instep: ") and not self.raw, self
        return self
