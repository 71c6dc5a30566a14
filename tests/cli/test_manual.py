"""The manual against the program."""

import re
import shutil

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


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_links_lead_somewhere():
    links = [(page, page.parent / path if path else page, anchor)
             for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]
             for path, anchor in re.findall(r"\]\(([^:)#]*)(?:#([^)]*))?\)", page.read_text())]
    assert len(links) > 10
    assert [(page.name, target.name, anchor) for page, target, anchor in links
            if not target.exists() or (anchor and anchor not in anchors(target))] == []


def test_the_guide_can_be_followed(bsdecode, tool, tmp_path):
    """Its own commands, on shorter runs. Branch stacks cannot be recorded here."""
    guide = (ROOT / "docs/guide.md").read_text()
    shutil.copy(ROOT / "examples/guide/shop.c", tmp_path)
    for line in "".join(re.findall(r"^```sh\n([^`]*)```", guide, re.M)).splitlines():
        program, *words = line.split()
        tool(program)(*words, *["500"] * (program == "perf"), cwd=tmp_path)
    commands = re.findall(r"^\$ bsdecode (.*(?:old|new).data)$", guide, re.M)
    summary, callers, code, change = (bsdecode(*each.split(), cwd=tmp_path).stdout
                                      for each in commands)
    assert re.search(r"File\n.* find_cheap +shop\n.*keep_if_cheap \(inlined\)", summary)
    assert re.search("keep_if_cheap.*\n.*find_cheap.*\n.*answer_query", callers)
    assert "shop.c:15  if (prices[item] < limit)  [inlined: keep_if_cheap at shop.c:28]" in code
    assert re.search(r"Cause: (find_cheap|keep_if_cheap), .* shrank", change)
