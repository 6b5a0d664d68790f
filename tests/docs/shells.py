"""Asks real shells what they would offer after a command line."""

import os
import re
import subprocess
from pathlib import Path

BUILD = Path(os.environ["INSTEP_BUILD"])
SHARE = BUILD / "share"

# Ctrl-T puts every match on the line.
INTERACTIVE = {
    "bash": (["bash", "--norc", "-i"],
             f"source {SHARE}/bash-completion/completions/instep; "
             r"""bind '"\C-t": insert-completions'"""),
    "zsh": (["zsh", "-f", "-i"],
            f"fpath=({SHARE}/zsh/site-functions $fpath); autoload compinit; compinit -u -D; "
            "zle -C every complete-word _generic; bindkey -e '^T' every; "
            "zstyle ':completion:every::::' completer _all_matches _complete; "
            "zstyle ':completion:every:*' insert true"),
}


class Interactive:
    """bash and zsh complete only on a terminal."""

    def __init__(self, name, directory, environment):
        command, set_up = INTERACTIVE[name]
        self.terminal, theirs = os.openpty()
        self.process = subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs,
                                        cwd=directory, env=environment, start_new_session=True)
        os.close(theirs)
        self._type(f"PS1=RE''ADY; {set_up}\n")

    def _type(self, keys):
        os.write(self.terminal, keys.encode())
        seen = ""
        while not re.search(r"\n[^\n]*READY[^\n]*$", seen):
            seen += os.read(self.terminal, 65536).decode()
        return seen

    def offers(self, line):
        seen = self._type(f"{line}\x14\x01printf '\\173%s\\175\\n' \n")
        words = re.findall(r"\{([^{}\n]*)\}", seen)[len(line.split(" ")) - 1:]
        return [] if words == line.split(" ")[-1:] else words

    def close(self):
        self.process.kill()
        self.process.wait()
        os.close(self.terminal)


class Fish:
    def __init__(self, directory, environment):
        self.place = {"cwd": directory, "env": environment}

    def offers(self, line):
        script = f"source {SHARE}/fish/vendor_completions.d/instep.fish; complete -C $argv[1]"
        result = subprocess.run(["fish", "-c", script, line], capture_output=True, text=True,
                                **self.place)
        assert not result.stderr
        return [offer.split("\t")[0] for offer in result.stdout.splitlines()]

    def close(self):
        pass


def start(name, directory, **variables):
    environment = {"PATH": f"{directory}/bin:{BUILD}/libexec/instep:/usr/bin:/bin",
                   "HOME": f"{directory}/bin", "TERM": "dumb", "LANG": "C.UTF-8", **variables}
    # Without this directory, fish starts a process that reads every manual page.
    (directory / "bin/.local/share/fish/generated_completions").mkdir(parents=True, exist_ok=True)
    if name == "fish":
        return Fish(directory, environment)
    return Interactive(name, directory, environment)
