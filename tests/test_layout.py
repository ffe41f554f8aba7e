"""What keeps the code easy to find one's way in. The directions of imports are held by `make check`."""

import ast
import re
from collections import defaultdict

from tests.support.tools import ROOT

PACKAGE = ROOT / "gatekeeper"


def test_no_two_classes_share_a_name():
    homes = defaultdict(list)
    for path in PACKAGE.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ClassDef):
                homes[node.name].append(str(path.relative_to(PACKAGE)))
    assert {name: paths for name, paths in homes.items() if len(paths) > 1} == {}


def test_each_folder_of_tests_mirrors_a_package():
    beyond_one_package = {"", "bench", "chaos", "deploy", "upgrade"}
    folders = {"/".join(path.relative_to(ROOT / "tests").parts[:-1]) for path in ROOT.glob("tests/**/test_*.py")}
    assert [each for each in folders - beyond_one_package if not (PACKAGE / each / "__init__.py").exists()] == []


def test_each_path_in_the_internals_exists():
    pages = "".join(page.read_text() for page in ROOT.glob("docs/internals/*.md"))
    paths = set(re.findall(r"`([\w./]+(?:\.py|/))`", pages))
    assert paths
    assert sorted(path for path in paths if not any((top / path).exists() for top in (ROOT, PACKAGE))) == []
