"""The rule builder: what each form writes, what it shows first, and what saving keeps."""

import difflib
import gzip
import io
import re
import subprocess
from textwrap import dedent, indent

import pytest

from gatekeeper.console.builder.form import RuleForm
from gatekeeper.console.builder.kinds import kinds_for
from gatekeeper.console.builder.proposal import propose
from gatekeeper.console.catalogue import Catalogue
from gatekeeper.console.pages.common import UPLOAD_BYTES
from gatekeeper.console.wording import plain
from gatekeeper.edit.statements import statements
from gatekeeper.edit.subject import RuleSubject
from tests.edit.support import HEAD, ORDERS, only_gained_lines, opened
from tests.support.contracts import document, prop

FILE = "orders.odcs.yaml"
NO_OTHERS = Catalogue({}, ())
WARNING = {"severity": "warning"}

# The field, the kind, what is typed, and what it then promises.
RULES = [
    ("coupon", "present", {}, "coupon must not be null"),
    (
        "coupon",
        "present",
        {"operator": "mustBeLessThan", "limit": "5 %", "gatekeeper.window": "1h"},
        "below 5%, judged every hour",
    ),
    ("coupon", "filled", {"missingValues": 'N/A\n""'}, "coupon must not be null, nor “N/A” or “”"),
    ("coupon", "listed", {"validValues": 'NO\n 007 \n\n"a, b"'} | WARNING, "coupon must be one of NO, 007, a, b"),
    ("customer.id", "listed", {"validValues": "1\n+2"}, "customer.id must be one of 1, 2"),
    ("status", "pattern", {"pattern": r"^\w+ ?: #$", "id": "shape", "description": "Two\nlines"}, r"match ^\w+ ?: #$"),
    ("coupon", "format", {"format": "email"}, "coupon must be a valid email"),
    ("coupon", "length", {"minLength": "2", "maxLength": "9"}, "coupon must have a length of at least 2"),
    ("coupon", "length", {"maxLength": "9"} | WARNING, "coupon must have a length of at most 9"),
    ("items", "distinct", {}, "items must not repeat an item"),
    ("total", "step", {"multipleOf": ".05"}, "total must be a multiple of 0.05"),
    ("customer.id", "range", {"minimum": "0", "exclusiveMinimum": "on"}, "customer.id must be above 0"),
    (
        "customer.id",
        "range",
        {"minimum": "1", "maximum": "9"} | WARNING,
        "customer.id must be at least 1 and at most 9",
    ),
    ("placed_at", "range", {"minimum": "2020-01-01 09:00"}, "placed_at must be at least 2020-01-01 09:00"),
    ("total", "aggregate", {"limit": "10"}, "The average of total must be above 10, judged every 5 minutes"),
    (
        "coupon",
        "unique",
        {"gatekeeper.duplicateHorizon": "1h"},
        "coupon must be unique across the topic, within 1 hour",
    ),
    ("total", "compare", {"breaks": "<", "other": '"customer"."id"'}, "total must be at least customer.id"),
    ("coupon", "reference", {"to": "coupons#coupons.code"} | WARNING, "coupon must be in coupons#coupons.code"),
    ("placed_at", "fresh", {"freshness": "1h30m"}, "The newest placed_at must be at most 90 minutes old"),
    (None, "key", {"properties": "placed_at\ncustomer.id"}, "customer.id + placed_at must be unique"),
    (
        None,
        "condition",
        {"condition": "status = 'paid' AND total = 0"},
        "No record may have status = 'paid' AND total = 0",
    ),
    (None, "rows", {"operator": "mustBeLessThan", "limit": "1e3"}, "The number of valid records must be below 1000"),
]


def form_of(text, field, kind):
    subject = RuleSubject(opened(text), None, field)
    return RuleForm(
        next(each for each in kinds_for(subject.field, subject.object.record) if each.name == kind), subject
    )


def changed(old, new):
    return [each[0] + each[1:].strip() for each in difflib.ndiff(old.splitlines(), new.splitlines()) if each[0] in "+-"]


def saved(visitor):
    return (visitor.folder / FILE).read_bytes().decode()


def rules_of(visitor, field):
    return visitor.open(f"/edit/{FILE}", object="orders", field=field)


@pytest.mark.parametrize("version", ["v3.2.0", "v3.0.2"])
@pytest.mark.parametrize(("field", "kind", "typed", "said"), RULES)
def test_each_kind_promises_what_was_typed_and_opens_again_in_its_own_form(field, kind, typed, said, version):
    old = ORDERS.replace("v3.2.0", version)
    form = form_of(old, field, kind)
    proposal = propose(form, form.first_values() | typed, NO_OTHERS)

    assert said in plain(proposal.added[0])
    assert (proposal.removed, proposal.added[0].rule.severity) == ([], typed.get("severity", "error"))
    subject = RuleSubject(proposal.after, None, field)
    (statement,) = (each for each in statements(subject) if proposal.added[0].rule.position in each.positions)
    again = RuleForm.editing(subject, statement)
    assert again.kind.name == kind
    assert not propose(again, again.first_values(), NO_OTHERS).is_a_change


@pytest.mark.parametrize(
    ("field", "offered"),
    [
        ("total", "present filled listed step range aggregate unique compare reference"),
        ("placed_at", "present range unique reference fresh"),
        ("items", "present items distinct"),
        ("items[].sku", "present filled listed pattern format length reference"),
        ("customer", "present"),
        (None, "key condition rows"),
    ],
)
def test_only_the_kinds_that_fit_a_field_are_offered(field, offered):
    subject = RuleSubject(opened(ORDERS), None, field)
    assert [each.name for each in kinds_for(subject.field, subject.object.record)] == offered.split()


@pytest.mark.parametrize(
    ("field", "kind", "typed", "name", "problem"),
    [
        ("customer.id", "range", {"maximum": "1,000"}, "maximum", "'1,000' is not a number such as 1200"),
        ("customer.id", "range", {}, "minimum", "Give at least one of the two limits"),
        ("customer.id", "range", {"minimum": "9", "maximum": "1"}, "minimum", "value lies between"),
        ("placed_at", "range", {"maximum": "01/02/2030"}, "maximum", "is not a time such as"),
        ("coupon", "listed", {"validValues": "a, b"}, "validValues", "Put each value on a line of its own"),
        ("customer.id", "listed", {"validValues": "1\r\nmany"}, "validValues", "'many' is not a number"),
        ("coupon", "pattern", {"pattern": "(a"}, "pattern", "pattern"),
        ("coupon", "present", {"operator": "mustBeLessThan", "limit": "150%"}, "limit", "could never fail"),
        ("total", "range", {"minimum": "5"}, "minimum", "change that rule instead"),
        ("coupon", "present", {"limit": "5"}, "operator", "Choose how the limit applies"),
        ("coupon", "present", {"id": "discount_within_total"}, "id", "already exists"),
        ("placed_at", "fresh", {"freshness": "5"}, "freshness", "is not a duration such as 90s"),
        ("", "condition", {"condition": "totl > 1"}, "condition", "did you mean 'total'"),
        ("", "condition", {"condition": "total > (SELECT 1 FROM other)"}, "condition", "can't be enforced"),
    ],
)
def test_an_error_stands_beside_its_input_and_what_was_typed_stays(visitor, field, kind, typed, name, problem):
    visitor.open(f"/edit/{FILE}", object="orders", field=field, kind=kind)
    screen = visitor.press("Preview", **typed)

    assert problem in screen.problem(name)
    assert screen.forms[0]["values"].items() >= typed.items()
    assert "Save" not in screen.text.replace("Preview and save", "")


def test_a_preview_shows_words_lines_and_version_and_one_click_saves_just_that(visitor):
    old = "\ufeff" + ORDERS.replace("\n", "\r\n")
    visitor.write(FILE, old)
    rules_of(visitor, "coupon")
    visitor.click("Is always there")

    text = visitor.press("Preview").text
    assert "New coupon must not be null blocked per record" in text
    assert "+ - metric: nullValues + mustBe: 0" in text
    assert "1.0.0 → 2.0.0 Compared with 1.0.0 on disk, the file needs a major bump. major new rule" in text
    assert saved(visitor) == old

    assert "coupon must not be null" in visitor.press("Save as version 2.0.0").text
    assert only_gained_lines(old.replace("1.0.0", "2.0.0"), saved(visitor))
    assert changed(old, saved(visitor))[2:] == ["+- metric: nullValues", "+mustBe: 0"]


def test_a_kind_that_the_field_has_opens_that_rule_and_a_second_one_comes_with_a_warning(visitor):
    rules_of(visitor, "status")
    assert visitor.click("Is one of a list").forms[0]["values"]["validValues"] == "placed\r\npaid\r\ncancelled"

    assert "replaces none: status must be one of placed, paid, cancelled" in visitor.click("add a second one").text
    assert visitor.screen.forms[0]["values"]["validValues"] == ""
    assert visitor.click("Change this one").forms[0]["values"]["validValues"].startswith("placed")


def test_in_git_a_second_rule_needs_no_second_bump(visitor):
    git = ["git", "-C", visitor.folder, "-c", "user.name=t", "-c", "user.email=t@example.com"]
    for words in (["init", "-q"], ["add", "."], ["commit", "-qm", "first"]):
        subprocess.run([*git, *words], check=True)
    for field in ("coupon", "discount"):
        rules_of(visitor, field)
        visitor.click("Is always there")
        text = visitor.press("Preview").text
        visitor.press("Save")

    assert "Compared with 1.0.0 at git's HEAD, the file needs a major bump, and 2.0.0 is enough" in text
    assert "version: 2.0.0" in saved(visitor)


@pytest.mark.parametrize(
    ("field", "link", "typed", "lines"),
    [
        ("coupon", "Edit", {"severity": "error"}, ["-severity: warning", "+severity: error"]),
        (
            "status",
            "Edit status.enum",
            {"validValues": "placed\r\ncancelled\r\nsent"},
            ["-- value: paid", "+- value: sent"],
        ),
        (
            "total",
            "Edit total.max",
            {"maximum": "9"},
            ["-logicalTypeOptions: {minimum: 0, maximum: 100000}", "+logicalTypeOptions: {minimum: 0, maximum: 9}"],
        ),
        (
            "total",
            "Remove total.min",
            None,
            ["-logicalTypeOptions: {minimum: 0, maximum: 100000}", "+logicalTypeOptions: {maximum: 100000}"],
        ),
        ("discount", "Remove discount.ex", None, ["-logicalTypeOptions: {exclusiveMinimum: 0}"]),
        (
            "",
            "Remove text",
            None,
            ["-- type: text", "-description: Totals are reconciled with the ledger every night."],
        ),
        ("", "Edit text", WARNING, ["+severity: warning"]),
        (
            "customer.email",
            "Edit customer.email.null",
            {"operator": "", "limit": ""},
            ["-mustBeLessThan: 20", "+mustBe: 0"],
        ),
        (
            "placed_at",
            "Edit placed_at.fresh",
            {"freshness": "2h"},
            [
                "-- {property: freshness, value: 5, unit: min, element: Order.placed_at}",
                "+- {property: freshness, value: 2, unit: h, element: Order.placed_at}",
            ],
        ),
        (
            "status",
            "Edit status.req",
            WARNING,
            ["-required: true", "+quality:", "+- metric: nullValues", "+mustBe: 0", "+severity: warning"],
        ),
    ],
)
def test_an_edit_or_a_removal_changes_only_its_own_lines(visitor, field, link, typed, lines):
    rules_of(visitor, field)
    visitor.click(link)
    if typed:
        visitor.press("Preview", **typed)
    visitor.press("Save, and keep the version")

    assert sorted(changed(ORDERS, saved(visitor))) == sorted(lines)


def edited(visitor, lines, link="Edit", **typed):
    """The field's lines after an edit of its first rule."""
    start = HEAD + "schema:\n- name: orders\n  properties:\n  - name: a\n"
    visitor.write(FILE, start + indent(lines, "    "))
    rules_of(visitor, "a")
    visitor.click(link)
    preview = visitor.press("Preview", **typed)
    if "Save," in preview.text:
        visitor.press("Save,")
    return dedent(saved(visitor).removeprefix(start)), preview


TEXT, NUMBER = "logicalType: string\n", "logicalType: integer\n"


@pytest.mark.parametrize(
    ("lines", "typed", "old", "new"),
    [
        (NUMBER + "logicalTypeOptions: {minimum: 1e1, maximum: 1_000}", {"maximum": "99"}, "1_000", "99"),
        (NUMBER + "logicalTypeOptions: {minimum: 1, maximum: 9}", {"exclusiveMinimum": "on"}, "min", "exclusiveMin"),
        (NUMBER + "logicalTypeOptions: {minimum: 1, exclusiveMinimum: 0}", {"minimum": "2"}, "1", "2"),
        (
            NUMBER + "quality:\n- metric: nullValues\n  mustBe: 0  # strict\n  unit: rows",
            {"operator": "mustBeLessThan", "limit": "5"},
            "mustBe: 0",
            "mustBeLessThan: 5",
        ),
        (
            TEXT + "quality:\n- metric: nullValues\n  description: >  # keep\n    # old\n  mustBe: 0",
            {"description": "New"},
            ">  # keep\n    # old",
            "New  # keep",
        ),
        *(
            (f"{kind}quality:\n- {{mustBe: 0, severity: error, {rule}}}", WARNING, "error", "warning")
            for kind, rule in [
                (TEXT, r'metric: invalidValues, arguments: {pattern: "^[^\r\n]+$"}'),
                (TEXT, "metric: nullValues, id: a.not_null, description: \u202bx\u202c"),
                (NUMBER, "metric: invalidValues, arguments: {validValues: [1e1, 007, +3]}"),
            ]
        ),
    ],
)
def test_what_is_left_alone_stays_as_it_is_written(visitor, lines, typed, old, new):
    assert edited(visitor, lines, **typed)[0] == lines.replace(old, new, 1)


def test_a_range_that_import_proposed_is_read_promoted_and_changed_as_a_range(visitor):
    query = "SELECT COUNT(*) FROM {object} WHERE {property} NOT BETWEEN -20 AND 1000"
    old = NUMBER + f"quality:\n- type: sql\n  query: {query}\n  mustBe: 0\n  severity: warning\n"

    lines, preview = edited(visitor, old, severity="error")
    assert lines == old.replace("warning", "error")
    assert "After a must be at least -20 and at most 1000 blocked per record" in preview.text
    assert "After a must be at least 0 and at most 1000 counted" in edited(visitor, old, minimum="0")[1].text


def test_a_rule_that_moves_under_quality_leaves_its_comments_and_loses_no_label(visitor):
    lines, _ = edited(visitor, NUMBER + "logicalTypeOptions:\n  # from finance\n  minimum: 0 # no refunds\n", **WARNING)
    assert ("# from finance\n# no refunds\n" in lines, "severity: warning" in lines) == (True, True)

    labelled = TEXT + "enum: [{value: A, label: First}]\n"
    lines, preview = edited(visitor, labelled, **WARNING)
    assert (lines, "would be lost" in preview.problem("validValues")) == (labelled, True)


def test_a_preview_tells_what_else_follows_from_a_lower_severity(visitor):
    preview = edited(visitor, TEXT + "required: true\n", **WARNING)[1]
    assert ("The schema changes too: a became optional" in preview.text, "Why it matters" in preview.text) == (
        True,
        False,
    )

    preview = edited(visitor, TEXT + "required: true\nprimaryKey: true\n", **WARNING)[1]
    assert ("is still rejected, as a.required demands" in preview.text, "still passes" in preview.text) == (True, False)


@pytest.mark.parametrize("query", ["remove=", "rule=", "rule=0&kind=present"])
def test_a_link_to_no_rule_says_so(visitor, query):
    assert "changed or removed" in visitor.open(f"/edit/{FILE}?object=orders&field=coupon&{query}").text


def test_a_file_that_changed_meanwhile_is_not_written_and_the_rule_is_kept(visitor):
    rules_of(visitor, "coupon")
    visitor.click("Is one of a list")
    visitor.press("Preview", validValues="A1\r\nB2", description="Only two")
    visitor.write(FILE, theirs := ORDERS + "# Someone else's line\n")

    refused = visitor.press("Save as version")

    assert (refused.status, saved(visitor)) == (409, theirs)
    assert "The file changed on disk" in refused.text
    assert refused.forms[0]["values"].items() >= {"validValues": "A1\r\nB2", "description": "Only two"}.items()
    visitor.press("Save, and keep")
    assert only_gained_lines(theirs, saved(visitor))


def test_no_other_rule_is_changed_in_place_of_one_that_is_gone(visitor):
    rules_of(visitor, "coupon")
    visitor.click("Edit")
    visitor.press("Preview", pattern="^mine$")
    visitor.write(FILE, theirs := ORDERS.replace("[A-Z0-9]{4,12}", "theirs"))

    refused = visitor.press("Save")

    assert (refused.status, saved(visitor), refused.forms[0]["values"]["pattern"]) == (409, theirs, "^mine$")
    assert "That rule has been changed or removed in the file" in refused.text


def test_a_rule_outlasts_a_file_that_is_broken_for_a_while(visitor):
    visitor.open(f"/edit/{FILE}", object="orders", field="coupon", kind="pattern")
    visitor.press("Preview", pattern="^mine$")
    visitor.write(FILE, "<<<<<<< ours\n" + ORDERS)

    assert "can't be edited now" in visitor.press("Save").text
    visitor.write(FILE, ORDERS)
    assert "coupon must match ^mine$" in visitor.click("Try again").text


@pytest.fixture
def parcels(visitor):
    fields = prop("grams", "integer"), prop("to", classification="confidential"), prop("sent", "date")
    visitor.write(FILE, document(*fields, topic="orders"))
    return visitor


def tried(visitor, field, kind, typed, content, name="sample.csv", **options):
    visitor.open(f"/edit/{FILE}", object="orders", field=field, kind=kind)
    visitor.press("Preview", **typed)
    return visitor.press("Try the file", sample=(io.BytesIO(content), name), **options)


def test_a_sample_file_shows_what_would_have_been_rejected(parcels):
    sample = b"Grams;To;Sent\r\n5;Ann;\r\n900;Bob;\r\nheavy;Cy;\r\n"

    text = tried(parcels, "grams", "range", {"maximum": "100"}, sample).text
    assert "It would have rejected 1 of 3 rows. grams.maximum row 3 grams must be at most 100, found 900" in text
    assert "The whole contract would reject 2 of 3. Without this change, it rejects 1." in text

    text = tried(parcels, "grams", "range", {"maximum": "100"} | WARNING, sample).text
    assert "row 3 grams must be at most 100, found 900" in text

    assert "Bob" not in tried(parcels, "to", "length", {"maxLength": "2"} | WARNING, sample).html
    screen = tried(parcels, "to", "pattern", {"pattern": "^A"} | WARNING, sample)
    assert ("It would have warned of 2 of 3 rows" in screen.text, "Bob" in screen.html) == (True, False)


def test_a_sample_that_tests_nothing_is_not_shown_as_passing(parcels):
    for content, name in ((b"grams,to,sent\n", "a.csv"), (b"not parquet", "a.parquet"), (b"to\nAnn\n", "a.csv")):
        screen = tried(parcels, "grams", "range", {"maximum": "100"}, content, name)
        assert "none breaks it" not in screen.text
        assert 'class="trial good"' not in screen.html


def test_an_ambiguous_sample_names_the_cause_and_takes_the_answer(parcels):
    arguments = "sent", "range", {"maximum": "2030-01-31"}, b"grams,to,sent\n1,a,01/02/2030\n"

    assert re.search("with the day first.*set the date order below", tried(parcels, *arguments).problem("sample"))
    assert "It would have rejected 1 of 1 row" in tried(parcels, *arguments, date_order="dmy").text
    assert "Of 1 row, none breaks it" in tried(parcels, *arguments, date_order="mdy").text


def test_the_limit_of_a_sample_holds_for_what_it_unpacks_to(parcels):
    packed = gzip.compress(b"1\n" * (UPLOAD_BYTES // 2 + 1), 1)
    assert "over 20 MiB" in tried(parcels, "grams", "present", {}, packed, "a.csv.gz").problem("sample")
