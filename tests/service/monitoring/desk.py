"""A board that is fed by the real judge, on a supplied clock."""

from functools import partial

from gatekeeper.config import ServiceSettings
from gatekeeper.service.monitoring.board import StatusBoard
from gatekeeper.service.monitoring.page import render
from gatekeeper.service.monitoring.show_command import show_command
from tests.service.monitoring.browser import Page
from tests.support.contracts import document, prop
from tests.support.simulation import T0, Simulation

ROWS = {"id": "enough", "metric": "rowCount", "mustBeGreaterThan": 1}
WINDOWS = {"window": "10s", "grace": "1s"}


def parcels(topic="parcels", **more):
    return document(
        prop("grams", "integer", required=True, logicalTypeOptions={"minimum": 1}),
        prop("code", logicalTypeOptions={"pattern": "^[A-Z]+$"}),
        topic=topic,
        settings=WINDOWS,
        **{"quality": [ROWS], "team": {"name": "depot"}} | more,
    )


def new_board():
    settings = ServiceSettings(group="night-shift", topics={"trial": {"mode": "audit"}})
    return StatusBoard(settings.group, settings.mode_of, partial(show_command, settings), T0)


class Desk(Simulation):
    def __init__(self, contract, board=None, **options):
        super().__init__(contract, **options)
        (major,) = self.rulebook.majors
        self.board = board or new_board()
        self.topic = self.board.add(major.contract.id, major.topic.name)
        self.topic.describe([major])
        self.topic.set_partitions(self.checkpoints)

    def page(self, **options):
        return Page(render(self.board, self.now, **options))

    def _judge(self, number, records, *more, **options):
        shown = len(self.verdicts)
        result = super()._judge(number, records, *more, **options)
        self.topic.count(self.result, self.now)
        self.topic.show(self.verdicts[shown:])
        return result
