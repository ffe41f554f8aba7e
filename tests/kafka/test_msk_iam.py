"""MSK's IAM login, as far as it goes without a broker. Amazon's signer is real, and the keys are made up."""

import base64
import json
import shlex
import subprocess
import sys
import threading
import time
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlsplit

import pytest

from gatekeeper.errors import UnavailableError, UsageError
from gatekeeper.kafka import msk_iam
from gatekeeper.kafka.clients import Clients
from gatekeeper.kafka.msk_iam import MskTokens, find_region
from tests.kafka.msk import KEY_ID, REGION, SECRET_KEY, use_made_up_keys

BROKER, IAM = "127.0.0.1:1", {"sasl.mechanism": "AWS_MSK_IAM"}


@pytest.fixture(autouse=True)
def made_up_keys(monkeypatch):
    use_made_up_keys(monkeypatch)


@pytest.fixture
def aws_config(tmp_path, monkeypatch):
    """An empty file, as the only source of credentials."""
    (path := tmp_path / "aws-config").touch()
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    monkeypatch.setenv("AWS_CONFIG_FILE", str(path))
    return path


@pytest.fixture
def clock(monkeypatch):
    """The signer keeps the real time, so a token that it makes after a jump is as old as the first."""
    clock = SimpleNamespace(now=time.time(), time=lambda: clock.now)
    monkeypatch.setattr(msk_iam, "time", clock)
    return clock


def signed(token):
    return dict(parse_qsl(urlsplit(base64.urlsafe_b64decode(token + "==").decode()).query))


def key_id(token):
    return signed(token)["X-Amz-Credential"].split("/")[0]


def credential_process(script):
    return f"[default]\ncredential_process = {shlex.join(['sh', '-c', script])}\n"


@pytest.mark.parametrize(
    ("servers", "region"),
    [
        ("b-1.shop.abc123.c2.kafka.us-east-1.amazonaws.com:9098,b-2.shop:9098", "us-east-1"),
        ("boot-abc123.c1.kafka-serverless.ap-south-1.amazonaws.com:9098", "ap-south-1"),
        ("B-1.SHOP.ABC123.C2.KAFKA.CN-NORTH-1.AMAZONAWS.COM.CN", "cn-north-1"),
        ("kafka.internal:9098", REGION),
        ("b-1.kafka.us-east-1.amazonaws.com.example:9098", REGION),
    ],
)
def test_the_region_comes_from_the_brokers_names_and_else_from_the_environment(servers, region):
    assert find_region(servers) == region


def test_the_default_region_is_the_last_resort(monkeypatch):
    monkeypatch.setenv("AWS_DEFAULT_REGION", "eu-west-3")
    assert find_region(BROKER) == REGION
    monkeypatch.delenv("AWS_REGION")
    assert find_region(BROKER) == "eu-west-3"
    monkeypatch.delenv("AWS_DEFAULT_REGION")
    with pytest.raises(UsageError, match="set AWS_REGION"):
        Clients(BROKER, IAM)


@pytest.mark.parametrize("options", [IAM, {"sasl.mechanisms": "aws_msk_iam"}, {"sasl.mechanisms": "PLAIN", **IAM}])
def test_the_login_is_oauthbearer_over_tls_and_another_process_is_sent_no_secret(options):
    config = Clients(BROKER, options).admin_config()
    assert {name: value for name, value in config.items() if name.startswith(("sasl", "security", "msk"))} == {
        "sasl.mechanism": "OAUTHBEARER",
        "security.protocol": "SASL_SSL",
        "msk.region": REGION,
    }
    assert SECRET_KEY not in json.dumps(config)


def test_a_protocol_that_would_skip_the_login_is_refused():
    with pytest.raises(UsageError, match=r"needs security\.protocol SASL_SSL"):
        Clients(BROKER, {**IAM, "security.protocol": "SSL"})


@pytest.mark.slow
def test_only_this_login_needs_the_extra():
    script = f"""
import sys
sys.modules.update(aws_msk_iam_sasl_signer=None, boto3=None, botocore=None)
from gatekeeper.kafka.clients import Clients
print(Clients("{BROKER}", {{"sasl.mechanism": "PLAIN"}}).admin_config()["sasl.mechanism"])
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "PLAIN\n"


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "aws_msk_iam_sasl_signer.MSKAuthTokenProvider", None)
    with pytest.raises(UsageError, match=r"odcs-gatekeeper\[msk\]"):
        Clients(BROKER, IAM)


def test_a_command_with_no_credentials_says_how_to_give_them(aws_config, cli):
    result = cli(
        "mode",
        "enforce",
        "orders",
        GATEKEEPER_BOOTSTRAP_SERVERS=BROKER,
        GATEKEEPER_REGISTRY_URL=f"http://{BROKER}",
        GATEKEEPER_KAFKA__SASL_MECHANISM="AWS_MSK_IAM",
    )
    assert result.code == 2
    (line,) = result.err.splitlines()
    assert "found no AWS credentials; give this process an IAM role" in line


def test_an_unknown_profile_is_named(aws_config, monkeypatch):
    monkeypatch.setenv("AWS_PROFILE", "staging")
    with pytest.raises(UsageError, match=r"\(staging\) could not be found"):
        Clients(BROKER, IAM)


@pytest.mark.parametrize(
    ("config", "error", "says"),
    [
        (f"[default]\n{SECRET_KEY}\n", UsageError, "Unable to parse config file"),
        (f"[default]\naws_access_key_id = {SECRET_KEY}\n", UsageError, "missing: aws_secret_access_key"),
        (credential_process(f"echo {SECRET_KEY} >&2; exit 1"), UnavailableError, "custom-process failed"),
        (credential_process(f"echo {SECRET_KEY}"), UnavailableError, "JSONDecodeError"),
    ],
    ids=["damaged file", "half a key", "process fails", "process prints no JSON"],
)
def test_a_broken_source_of_credentials_is_reported_without_its_text(aws_config, config, error, says):
    aws_config.write_text(config)
    with pytest.raises(error, match=says) as raised:
        Clients(BROKER, IAM)
    assert SECRET_KEY not in str(raised.value)
    assert raised.value.__suppress_context__


def test_a_token_is_shared_for_half_its_life_and_then_signed_with_the_current_keys(clock, monkeypatch):
    monkeypatch.setattr(msk_iam, "_PATIENCE_SECONDS", None)
    tokens = MskTokens(REGION)
    token, expires_at = tokens(None)
    assert (key_id(token), signed(token)["Action"]) == (KEY_ID, "kafka-cluster:Connect")
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "ROTATED")
    lifetime = expires_at - clock.now
    clock.now += 0.4 * lifetime
    assert tokens(None) == (token, expires_at)
    clock.now += 0.2 * lifetime
    assert key_id(tokens(None)[0]) == "ROTATED"


def test_a_failed_renewal_is_logged_and_clients_soon_ask_again(clock, monkeypatch, caplog):
    monkeypatch.setattr(msk_iam, "_PATIENCE_SECONDS", None)
    tokens = MskTokens(REGION)
    token, expires_at = tokens(None)
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    clock.now = expires_at - 60
    assert tokens(None) == (token, clock.now + 10)
    assert "the login to Kafka was not renewed" in caplog.text
    assert token not in caplog.text

    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "ROTATED")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", SECRET_KEY)
    assert key_id(tokens(None)[0]) == "ROTATED"


def test_a_renewal_that_hangs_holds_up_no_client_and_is_not_started_twice(clock, monkeypatch):
    monkeypatch.setattr(msk_iam, "_PATIENCE_SECONDS", 0)
    tokens, released, started = MskTokens(REGION), threading.Event(), []
    token, clock.now = tokens(None)
    monkeypatch.setattr(tokens, "_renew", lambda: (started.append(True), released.wait()))
    assert [tokens(None)[0] for _ in range(3)] == [token] * 3
    released.set()
    tokens._renewal.join()
    assert started == [True]


def test_a_session_that_is_still_valid_is_not_fetched_again(aws_config, clock, tmp_path, monkeypatch):
    monkeypatch.setattr(msk_iam, "_PATIENCE_SECONDS", None)
    session = {"Version": 1, "AccessKeyId": KEY_ID, "SecretAccessKey": SECRET_KEY, "SessionToken": "made-up-session"}
    (answer := tmp_path / "answer").write_text(json.dumps({**session, "Expiration": "2999-01-01T00:00:00Z"}))
    aws_config.write_text(credential_process(f"cat {shlex.quote(str(answer))}"))
    tokens = MskTokens(REGION)
    answer.write_text(answer.read_text().replace("made-up-session", "another-session"))
    clock.now += 600
    assert signed(tokens(None)[0])["X-Amz-Security-Token"] == "made-up-session"
