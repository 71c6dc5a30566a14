"""The completions, typed into interactive bash and zsh on a terminal."""

import os
import pty
import re
import select
import shlex
import subprocess

import pytest

from support.harness import ROOT, require_tool

PROMPT = "ready>"
INSERT_ALL, START_OF_LINE, END_OF_LINE = "\x18a", "\x01", "\x05"

BASH_SETUP = r"""
source {completions}/bsdecode.bash
bind '"\C-xa": insert-completions'
"""
ZSH_SETUP = r"""
mkdir ~/functions && cp {completions}/bsdecode.zsh ~/functions/_bsdecode
fpath=(~/functions $fpath)
autoload -U compinit && compinit -u -D
insert_all() {{ _main_complete; compstate[insert]=all; compstate[list]= }}
zle -C insert-all complete-word insert_all
bindkey -e && bindkey '^Xa' insert-all
"""
SHELLS = {"bash": (["--norc", "--noprofile", "-i"], BASH_SETUP), "zsh": (["-f", "-i"], ZSH_SETUP)}


class Shell:
    def __init__(self, name, program, home):
        arguments, setup = SHELLS[name]
        self.home = home
        (home / "bin").mkdir()
        (home / "bin" / "bsdecode").symlink_to(program)
        (home / "work" / "symbols").mkdir(parents=True)
        (home / "work" / "some run.data").touch()
        (home / "setup").write_text(setup.format(completions=shlex.quote(f"{ROOT}/completions")))
        environment = {"PATH": f"{home}/bin:{os.defpath}", "HOME": str(home), "PS1": PROMPT,
                       "TERM": "vt100", "INPUTRC": os.devnull}
        command = [require_tool("setsid"), "--ctty", require_tool(name), *arguments]
        self.terminal, its_end = pty.openpty()
        self.process = subprocess.Popen(command, stdin=its_end, stdout=its_end, stderr=its_end,
                                        env=environment, cwd=home / "work")
        os.close(its_end)
        self.read_until(PROMPT)
        self.enter("source ~/setup")

    def read_until(self, pattern):
        screen = ""
        while not re.search(pattern, screen, re.DOTALL):
            assert select.select([self.terminal], [], [], 120)[0], f"the shell is stuck: {screen}"
            screen += os.read(self.terminal, 65536).decode(errors="replace")
        return screen

    def enter(self, keys):
        os.write(self.terminal, f"{keys}{END_OF_LINE}; echo $((6 * 7))done\n".encode())
        return self.read_until(f"42done.*{PROMPT}")

    def words(self, keys):
        """The words on the command line once `keys` are typed."""
        screen = self.enter(f"{keys}{START_OF_LINE}>|~/words printf '%s\\n' ")
        assert not re.search(r"bash: |_\w+:\d+: ", screen)
        return (self.home / "words").read_text().splitlines()

    def offers(self, line):
        """Everything that the last word of `line`, which may be empty, can become."""
        words = self.words(line + INSERT_ALL)[line.count(" "):]
        return {word.rstrip("=/") for word in words}

    def close(self):
        os.close(self.terminal)
        self.process.kill()
        self.process.wait()


@pytest.fixture(scope="module", params=SHELLS)
def shell(request, bsdecode, tmp_path_factory):
    shell = Shell(request.param, bsdecode.path, tmp_path_factory.mktemp(request.param))
    yield shell
    shell.close()


def accepted(bsdecode, *words):
    """The valid choices, from the message that refuses a wrong one rather than from --help."""
    message = bsdecode(*words, "?", status=2).stderr
    return set(re.search(r"one of: ([^)\n]*)", message)[1].split(", "))


def test_commands(bsdecode, shell):
    assert shell.offers("bsdecode ") == shell.offers("bsdecode help ") == accepted(bsdecode)


def test_options_of_every_command(bsdecode, shell):
    for command in accepted(bsdecode):
        listed = re.findall(r"^  (?:-\w, )?(--[\w-]+)", bsdecode(command, "--help").stdout, re.M)
        assert "--output" in listed
        assert shell.offers(f"bsdecode {command} --") == set(listed)


@pytest.mark.parametrize("words", ["report --view", "report --format", "dump --format",
                                   "diff --view", "diff --format", "export --to"])
def test_values_are_those_that_the_program_accepts(bsdecode, shell, words):
    command, option = words.split()
    inputs = ["testdata/demo/demo.data"] * (2 if command == "diff" else 1)
    assert shell.offers(f"bsdecode {words} ") == accepted(bsdecode, command, *inputs, option)


@pytest.mark.parametrize("line, expected", [
    ("report --word-size ", {"4", "8"}),
    ("report --mode guest", {"guest", "guest-user", "guest-kernel"}),
    ("script -F brs", {"brstack", "brstacksym", "brstackoff"}),
    ("report --symfs ", {"symbols"}),
    ("report --jobs ", set()),
])
def test_other_values(shell, line, expected):
    assert shell.offers(f"bsdecode {line}") == expected


@pytest.mark.parametrize("typed, completed", [
    ("bsdecode rep\t", "bsdecode report"),
    ("bsdecode --v\t", "bsdecode --version"),
    ("~/bin/bsdecode report --stri\t", "~/bin/bsdecode report --strict"),
    ("bsdecode report --view=mis\t", "bsdecode report --view=mispredicts"),
    ("bsdecode report --mode user,hy\t", "bsdecode report --mode user,hypervisor"),
    ("bsdecode script -F +srcl\t", "bsdecode script -F +srcline"),
    ("bsdecode script -F hw:ip,code_\t", "bsdecode script -F hw:ip,code_page_size"),
    ("bsdecode report so\t", "bsdecode report 'some run.data'"),
    ("bsdecode report --strict so\t", "bsdecode report --strict 'some run.data'"),
    ("bsdecode report -i so\t", "bsdecode report -i 'some run.data'"),
    ("bsdecode report --binary=so\t", "bsdecode report '--binary=some run.data'"),
    ("bsdecode nonsense --vi\t", "bsdecode nonsense --vi"),
])
def test_tab(shell, typed, completed):
    assert shell.words(typed) == shlex.split(completed.replace("~", str(shell.home)))
