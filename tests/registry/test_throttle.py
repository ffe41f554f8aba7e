"""429 and Retry-After."""

from email.utils import formatdate

import pytest

from gatekeeper.registry.client import Registry, RegistryError
from gatekeeper.registry.throttle import retry_after
from tests.support.proxy import Reply

NOW = 1_800_000_000


@pytest.mark.parametrize(
    ("header", "seconds"),
    [("7", 7), (formatdate(NOW + 30, usegmt=True), 30), ("", 1), ("0", 1), ("-5", 1), ("soon", 1), ("9" * 400, 3600)],
)
def test_retry_after_holds_seconds_or_a_date(header, seconds):
    assert retry_after(header, NOW) == seconds


class Throttled:
    """A registry that gives these replies first. Sleeping moves the clock, and takes no time."""

    def __init__(self, proxy, *replies):
        self.now, self.asked_at, left = 0, [], list(replies)
        proxy.hook = lambda request: self.asked_at.append(self.now) or (left.pop(0) if left else request.forward())
        self.registry = Registry(proxy.url, {"retries.wait.ms": 1, "retries.max.wait.ms": 1})
        self.registry.throttle._clock, self.registry.throttle._sleep = lambda: self.now, self.sleep

    def sleep(self, seconds):
        self.now += seconds


def test_a_throttled_request_waits_as_told_and_outlasts_the_clients_own_retries(proxy):
    told = [Reply(status, headers=(("Retry-After", "7"),)) for status in (503, 429, 429)]
    throttled = Throttled(proxy, *told, Reply(429))
    assert throttled.registry.subjects() == []
    assert throttled.asked_at == [0, 7, 14, 21, 22]


def test_a_long_wait_is_an_outage_in_which_nothing_is_asked(proxy):
    throttled = Throttled(proxy, Reply(429, headers=(("Retry-After", "600"),)))
    for _ in range(2):
        with pytest.raises(RegistryError, match="no more requests in the next 600 s"):
            throttled.registry.subjects()
    throttled.sleep(590)
    assert throttled.registry.subjects() == []
    assert throttled.asked_at == [0, 600]


def test_a_node_that_is_down_for_upkeep_holds_back_no_other(proxy, sandbox_url):
    proxy.hook = lambda request: Reply(503, headers=(("Retry-After", "600"),))
    registry = Registry(f"{proxy.url},{sandbox_url}", {})
    assert registry.subjects() == registry.subjects() == []
    assert len(proxy.requests) == 1
