import json
from base64 import b64encode

import pytest

from tests.support.certificates import make_certificates
from tests.support.contracts import document, prop
from tests.support.proxy import Proxy, Reply

SECRET = "s3cr3t"
BASIC = "Basic " + b64encode(f"ci:{SECRET}".encode()).decode()


@pytest.fixture
def register(cli, tmp_path):
    (tmp_path / "parcels.odcs.yaml").write_text(json.dumps(document(prop("id"))))

    def run(url, **options):
        variables = {f"GATEKEEPER_REGISTRY__{name.upper()}": str(value) for name, value in options.items()}
        result = cli(
            "register", "parcels.odcs.yaml", "--registry-url", url, GATEKEEPER_REGISTRY__MAX_RETRIES="0", **variables
        )
        assert SECRET not in result.out + result.err
        return result

    return run


@pytest.mark.parametrize(
    ("header", "option", "value"),
    [
        (BASIC, "basic.auth.user.info", f"ci:{SECRET}"),
        (f"Bearer {SECRET}", "bearer.auth.token", SECRET),
        (f"Bearer {SECRET}", "bearer.auth.token", f"{SECRET}\n"),
    ],
)
def test_a_login_comes_from_the_file_or_a_variable_which_wins(register, sandbox_url, tmp_path, header, option, value):
    variable = option.replace(".", "_")
    with Proxy(sandbox_url, authorization=header) as proxy:
        assert register(proxy.url).code == 3
        assert register(proxy.url, **{variable: value}).code == 0
        (tmp_path / "gatekeeper.yaml").write_text(f"registry:\n  {option}: {json.dumps(value)}\n")
        assert register(proxy.url).code == 0
        refused = register(proxy.url, **{variable: f"ci:{SECRET}-stale"})
    assert (refused.code, "refused the login (HTTP 401)" in refused.err) == (3, True)


def test_a_login_in_the_url_works_and_is_never_shown(register, sandbox_url):
    with Proxy(sandbox_url, authorization=BASIC) as proxy:
        for password, code in [(SECRET, 0), (f"x@{SECRET}", 3), (f"a,{SECRET}", 2), (f"{SECRET}/a", 2)]:
            assert register(proxy.url.replace("//", f"//ci:{password}@")).code == code
        assert register(proxy.url.replace("http://", f"ci:{SECRET}@")).code == 2


def test_tls_needs_the_private_ca(register, sandbox_url, tmp_path):
    certificates = make_certificates(tmp_path / "tls")
    with Proxy(sandbox_url, tls=certificates) as proxy:
        untrusted = register(proxy.url)
        assert (untrusted.code, "CERTIFICATE_VERIFY_FAILED" in untrusted.err, proxy.requests) == (3, True, [])
        assert register(proxy.url, ssl_ca_location=certificates.ca).code == 0


def test_a_url_prefix_is_kept(register, sandbox_url):
    with Proxy(sandbox_url, prefix="/apis/registry") as proxy:
        assert register(f"{proxy.url}/").code == 0


@pytest.mark.parametrize("arguments", [["pull", "parcels"], ["retire", "parcels", "--major", "1"]])
def test_a_wrong_prefix_is_not_taken_for_an_empty_registry(cli, register, registry_url, arguments):
    for result in register(f"{registry_url}/wrong"), cli(*arguments, "--registry-url", f"{registry_url}/wrong"):
        assert (result.code, "check the URL's path" in result.err) == (3, True)


@pytest.mark.parametrize("reply", [Reply(200, b"<html>Sign in</html>"), Reply(200, b"{}"), Reply(502, b"<html>"), None])
def test_something_that_is_no_registry_is_exit_3(register, sandbox_url, reply):
    with Proxy(sandbox_url) as proxy:
        proxy.hook = lambda _: reply
        result = register(proxy.url)
    assert (result.code, proxy.url in result.err) == (3, True)


@pytest.mark.parametrize(
    ("option", "value"),
    [
        ("timeout", "soon"),
        ("ssl_ca_location", "missing.pem"),
        ("basic_auth_user_info", SECRET),
        ("bearer_auth_token", f"{SECRET}\nmore"),
        ("no_such_option", SECRET),
    ],
)
def test_a_wrong_setting_is_exit_2_and_is_named(register, sandbox_url, option, value):
    result = register(sandbox_url, **{option: value})
    assert (result.code, option.replace("_", ".") in result.err) == (2, True)


def test_a_write_that_is_refused_as_not_found_names_the_likely_cause(sandbox_desk):
    desk, refusal = sandbox_desk, Reply(404, b'{"error_code": 40401, "message": "Subject not found."}')
    desk.proxy.hook = lambda request: refusal if request.method == "POST" else request.forward()
    result = desk.run("register", desk.contract("1.0.0"))
    assert (result.code, f"may lack the right to write {desk.subject}" in " ".join(result.err.split())) == (3, True)
