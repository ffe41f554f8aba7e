"""A contract's support channels, as the line that alerts carry."""

import pytest

from gatekeeper.contract.odcs.support import MAX_SUPPORT_CHARACTERS
from tests.support.contracts import document, linted, model, prop


@pytest.mark.parametrize(
    ("support", "line"),
    [
        (
            [{"channel": "#shop", "tool": "slack", "url": "https://chat.example/c"}, {"channel": "desk"}],
            "#shop (slack) https://chat.example/c; desk",
        ),
        ({"channel": "#shop"}, "#shop"),
        ("ask Ann", "ask Ann"),
        (["#shop", None, [], {"channel": {"a": 1}, "url": ["b"]}, {"channel": 7}], "#shop; 7"),
        ([{"channel": "a\r\n\tb\x1b\u202ec"}], "a b c"),
        ([{"channel": "${UNSET}"}], "${UNSET}"),
        ([{"channel": "https://ann:pw@x.example", "url": "https://x.example"}], "https://x.example"),
        ([{"channel": "desk", "url": f"https://ann:{'p' * 400}@x.example"}], "desk"),
        (None, ""),
    ],
)
def test_any_shape_is_read_as_one_line_with_no_finding(support, line):
    result = linted(document(prop("id"), support=support))

    assert result.contract.support == line
    assert [each.code for each in result.findings] == [each.code for each in linted(document(prop("id"))).findings]


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("https://ann:pw@x.example/a", "https://x.example/a"),
        ("https://token@x.example", "https://x.example"),
        ("https://ann:123@x.example", "https://x.example"),
        ("https://ann:p/w#? @1@x.example:8443/a", "https://x.example:8443/a"),
        ("https://ann@shop.example:p/w@x.example", "https://x.example"),
        ("ann:pw@x.example/a", "x.example/a"),
        ("mailto:ann@x.example", None),
        ("ann@x.example", None),
        ("https://x.example:8443/channel/19:a@thread", None),
        ("https://[::1]:8443/@ann", None),
    ],
)
def test_a_login_is_left_out_of_a_url_and_nothing_else_is(url, shown):
    assert model(document(prop("id"), support=[{"url": url}])).support == (shown or url)


def test_a_long_list_is_cut_between_words():
    url = "https://chat.example/a-long-name-of-a-channel"

    line = model(document(prop("id"), support=[{"url": url}] * 100)).support

    assert len(line) <= MAX_SUPPORT_CHARACTERS
    assert set(line.split()) == {f"{url};", "…"}
