import math

import pytest

from gatekeeper.governance.retention import check_retention
from tests.support.contracts import document, model, prop
from tests.support.simulation import DAY


@pytest.mark.parametrize(
    ("promised", "limits", "configured_ms", "fault"),
    [
        ("7d", (7 * DAY, None), 7 * DAY, ""),
        ("7d", (DAY, 1000), DAY, "keeps them for 1d"),
        ("7d", (None, 1000), None, "may delete them sooner"),
        ("forever", (None, None), math.inf, ""),
        ("forever", (900 * DAY, None), 900 * DAY, "keeps them for 900d"),
    ],
)
def test_a_promised_retention_is_compared_with_the_topics_limits(promised, limits, configured_ms, fault):
    rules = model(document(prop("id"), sla=[{"property": "retention", "value": promised}])).rules
    check = check_retention("t", rules, *limits)

    assert (check.configured_ms, check.fault.endswith(fault), bool(check.fault)) == (configured_ms, True, bool(fault))
    assert check_retention("t", rules, *limits, is_known=False).configured_ms is None
