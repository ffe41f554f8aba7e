"""The manual's links lead somewhere, its commands are the product's, and each command explains itself."""

import re
import shlex

import pytest
from markdown_it import MarkdownIt
from typer.main import get_command

from gatekeeper.cli.main import app
from tests.support.tools import ROOT

PAGES = {
    page: MarkdownIt("js-default").parse(page.read_text()) for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]
}


def commands(command, *path):
    yield path, command
    for name, child in getattr(command, "commands", {}).items():
        yield from commands(child, *path, name)


COMMANDS = dict(commands(get_command(app)))


def anchors(page):
    tokens = PAGES[page]
    titles = [tokens[n + 1].content for n, token in enumerate(tokens) if token.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def resolves(page, link):
    file, _, anchor = link.partition("#")
    target = (page.parent / file).resolve() if file else page
    return target.exists() and (not anchor or anchor in anchors(target))


def test_every_relative_link_and_anchor_resolves():
    links = [
        (page, link)
        for page, tokens in PAGES.items()
        for token in tokens
        for child in token.children or ()
        if (link := child.attrs.get("href") or child.attrs.get("src")) and "://" not in link
    ]
    assert links
    assert [f"{page.name}: {link}" for page, link in links if not resolves(page, link)] == []


def test_every_command_in_a_code_block_is_accepted():
    blocks = [token.content for tokens in PAGES.values() for token in tokens if token.type == "fence"]
    lines = re.findall(r"^(?:\$ )?gatekeeper (.+)", "".join(blocks).replace("\\\n", ""), re.MULTILINE)
    assert lines
    for line in lines:
        words = shlex.split(re.split(r" [>|] ", line)[0], comments=True)
        path = max((path for path in COMMANDS if path == tuple(words[: len(path)])), key=len)
        if words != ["--version"]:
            assert not hasattr(COMMANDS[path], "commands"), f"no such command: {line}"
            COMMANDS[path].make_context(line, words[len(path) :])  # Parses, and runs nothing.


@pytest.mark.parametrize("path", COMMANDS, ids=lambda path: " ".join(("gatekeeper", *path)))
def test_help_explains_each_parameter_and_shows_no_python_type(cli, path):
    assert [parameter.name for parameter in COMMANDS[path].params if not parameter.help] == []
    shown = cli(*path, "--help", COLUMNS="200")
    assert shown.code == 0
    assert "…" not in cli(*path, "--help", COLUMNS="80").out
    assert re.findall(r"<(?:bool|str|int|path|list)\b.*?>|Usage:.*[{}]", shown.out) == []
