"""A guide of the manual, followed as it is written: its files, its edits and its commands."""

import re
import shlex
from pathlib import Path

from tests.support.tools import ROOT


def shows(shown, printed):
    """`...` stands for anything."""
    return re.fullmatch(".*".join(re.escape(piece.strip()) for piece in shown.split("...")), printed.strip(), re.DOTALL)


class Guide:
    def __init__(self, name, cli, variables, **renamed):
        self.text = (ROOT / "docs/guides" / name).read_text()
        for old, new in renamed.items():
            self.text = self.text.replace(old, new)
        self._cli, self._variables, self._first_file = cli, variables, None
        self.unread = dict(re.findall(r"^## (.*?)\n(.*?)(?=^## |\Z)", self.text, re.DOTALL | re.MULTILINE))

    def follow(self, heading, *replacements):
        section = self.unread.pop(heading)
        for old, new in replacements:
            assert old in section
            section = section.replace(old, new)
        for language, block in re.findall(r"```(yaml|diff|console)\n(.*?)```", section, re.DOTALL):
            {"yaml": self._write, "diff": self._edit, "console": self._type}[language](block)

    def _write(self, block):
        path = Path(block.splitlines()[0].removeprefix("# "))
        path.parent.mkdir(exist_ok=True)
        path.write_text(block)
        self._first_file = self._first_file or path

    def _edit(self, block):
        named, block = re.fullmatch(r"(?:# (\S+)\n)?(.*)", block, re.DOTALL).groups()
        path = Path(named or self._first_file)
        for hunk in block.split("...\n"):
            old, new = ("".join(line[1:] for line in hunk.splitlines(True) if line[0] in each) for each in ("- ", "+ "))
            assert path.read_text().count(old) == 1, old
            path.write_text(path.read_text().replace(old, new))

    def _type(self, block):
        for typed, _, shown in (step.partition("\n") for step in block.split("$ gatekeeper ")[1:]):
            line, _, target = typed.partition(" > ")
            words = [self._variables[each[1:]] if each[0] == "$" else each for each in shlex.split(line)]
            result = self._cli(*words, **self._variables)
            if target:
                Path(target).write_bytes(result.raw)
            printed = result.err + result.out * (not target)
            assert shows(shown, printed), f"{typed}\n{printed}"
            assert result.code == ("error" in shown), f"{typed}\n{printed}"
