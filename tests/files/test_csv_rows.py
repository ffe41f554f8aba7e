"""Which lines of a CSV file are rows."""

import pytest

from tests.support.contracts import document, prop

ONE = document(prop("a", required=True))
TWO = document(prop("a", required=True), prop("b"))


@pytest.mark.parametrize(
    ("contract", "text", "remark"),
    [
        (TWO, "a,b\n\nx,1\n \ny,2\n", "2 lines have no values, and are skipped; the first is line 2"),
        (TWO, "a,b\nx,1\ny,2\n,\n\n,\n", "3 lines have no values, and are skipped; the first is line 4"),
        (TWO, "a;b\r\nx;1\r\ny;2\r\n;", "line 4 has no values, and is skipped"),
        (TWO, "a,b,,\nx,1,,\ny,2,,\n,,,\n", "line 4 has no values, and is skipped"),
        (ONE, "a\nx\ny\n\n\n", "2 lines have no values, and are skipped"),
        (ONE, "a\r\r\nx\r\r\ny\r\r\n", "3 lines have no values, and are skipped"),
    ],
)
def test_what_editors_and_spreadsheets_leave_is_skipped_and_counted(check, contract, text, remark):
    result = check(contract, a_csv=text)

    assert (result.code, result.document["rows"]) == (0, 2)
    assert remark in result.err


@pytest.mark.parametrize(
    ("contract", "text", "line"),
    [
        (TWO, "a,b\nx,1\n,\ny,2\n", 3),
        (TWO, "a,b\n,\nx,1\ny,2\n,\n", 2),
        (TWO, 'a,b\nx,1\ny,2\n"",""\n', 4),
        (ONE, "a\nx\n\ny\n", 3),
        (ONE, 'a\nx\n""\ny\n', 3),
        (ONE, 'a\nx\ny\n""\n\n', 4),
    ],
)
def test_a_row_of_nulls_is_checked(check, contract, text, line):
    result = check(contract, a_csv=text)

    assert (result.found, result.document["rows"]) == ([(line, "a.required", "a")], 3)
    assert f"line {line} has no values, and is checked" in result.err


def test_a_clean_file_gets_no_remark(check):
    assert check(TWO, a_csv="a,b\nx,\n").err == ""
