"""The deployment's files, parsed, and the product's own answer to what they ask of it."""

import json
import os
import re
from unittest import mock

from ruamel.yaml import YAML
from typer.main import get_command

from gatekeeper.cli.main import app
from gatekeeper.settings import Settings, load_settings
from tests.support.cli import environment
from tests.support.tools import ROOT

KUBERNETES = ROOT / "deploy/kubernetes"


def read_yaml(path):
    return YAML(typ="safe").load(path)


def _stages():
    text = (ROOT / "deploy/Dockerfile").read_text().replace("\\\n", "")
    stages = []
    for word, rest in re.findall(r"^([A-Z]+) (.*)", text, re.MULTILINE):
        if word == "FROM":
            stages.append({})
        stages[-1].setdefault(word, []).append(rest)
    return stages


SERVICES = read_yaml(ROOT / "docker-compose.yml")["services"]
STAGES = _stages()
IMAGE = STAGES[-1]
IMAGE_VARIABLES = dict(each.split("=", 1) for line in IMAGE["ENV"] for each in line.split())
IMAGE_COMMAND = json.loads(IMAGE["CMD"][0])


def parse_command(name, *arguments):
    """Raises on a command or flag that the product doesn't have. Runs nothing."""
    command, arguments = get_command(app).commands[name], list(arguments)
    if hasattr(command, "commands"):
        command = command.commands[arguments.pop(0)]
    return command.make_context(name, arguments).params


def settings_in_container(variables, file=os.devnull):
    """The product ignores a variable that it doesn't know, so a misspelt one is caught here."""
    ours = {name: value for name, value in (IMAGE_VARIABLES | variables).items() if name.startswith("GATEKEEPER_")}
    known = {f"GATEKEEPER_{(field.alias or name).upper()}" for name, field in Settings.model_fields.items()}
    assert {name.partition("__")[0] for name in ours} <= known
    with mock.patch.dict(os.environ, environment(**ours), clear=True):
        return load_settings(ROOT / file)
