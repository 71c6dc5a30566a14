"""The manual against the program."""

import re

import pytest

from support.harness import ROOT

COMMANDS = ["info", "report", "annotate", "browse", "dump", "export", "diff", "script",
            "buildid-list"]


def page(name):
    return (ROOT / "man" / f"{name}.1").read_text().replace("\\-", "-")


def test_overview_lists_the_commands(bsdecode):
    assert re.findall(r"^  (\S+)  ", bsdecode("--help").stdout, re.MULTILINE) == COMMANDS


@pytest.mark.parametrize("command", COMMANDS)
def test_every_option_is_in_a_man_page(bsdecode, command):
    options = set(re.findall(r"^  (?:-\w, )?(--[\w-]+)", bsdecode(command, "--help").stdout, re.M))
    pages = page("bsdecode") + page(f"bsdecode-{command}")
    assert "--output" in options
    assert options - set(re.findall(r"--[\w-]+", pages)) == set()


def test_every_view_is_in_the_man_page(bsdecode):
    listed = bsdecode("report", "--help").stdout.split("Views:\n")[1]
    views = set(re.findall(r"^  (\w+)", listed, re.MULTILINE))
    section = page("bsdecode-report").split(".SH VIEWS")[1].split(".SH")[0]
    headings = " ".join(re.findall(r"^\.TP\n\.BR? (.*)", section, re.MULTILINE))
    assert set(re.findall(r"\w+", headings)) == views


def test_readme_shows_real_output(bsdecode):
    examples = re.findall(r"^\$ build/bsdecode (.*)\n([^`]*)```", (ROOT / "README.md").read_text(),
                          re.MULTILINE)
    assert len(examples) == 2
    for command, shown in examples:
        assert bsdecode(*command.split()).stdout == shown


def test_links_lead_somewhere():
    pages = [ROOT / "README.md", *ROOT.glob("docs/*.md")]
    links = [(page, link) for page in pages
             for link in re.findall(r"\]\(([^:)#]+)(?:#[^)]*)?\)", page.read_text())]
    assert len(links) > 10
    assert [(page.name, link) for page, link in links if not (page.parent / link).exists()] == []
