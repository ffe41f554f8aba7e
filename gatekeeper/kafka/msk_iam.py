"""Amazon MSK's IAM login: OAUTHBEARER, with tokens from Amazon's signer. Amazon's libraries load only if it is used."""

import logging
import os
import re
import threading
import time
from collections.abc import Mapping
from typing import Any, NamedTuple

from gatekeeper.errors import UnavailableError, UsageError

log = logging.getLogger(__name__)

_MECHANISM_OPTIONS = ("sasl.mechanism", "sasl.mechanisms")
_BROKER_REGION = re.compile(r"\.kafka(?:-[a-z]+)?\.([a-z0-9-]+)\.amazonaws\.com(?:\.cn)?\.?(?![\w.-])")
# A new client fails if it has no token within 10 s, and a search for credentials can take minutes.
_PATIENCE_SECONDS = 2.0
_RETRY_SECONDS = 10.0


def is_chosen(options: Mapping[str, Any]) -> bool:
    """Of the option's two names, the later wins, as in librdkafka."""
    mechanisms = [str(value).upper() for name, value in options.items() if name in _MECHANISM_OPTIONS]
    return mechanisms[-1:] == ["AWS_MSK_IAM"]


def as_oauthbearer(options: Mapping[str, Any]) -> dict[str, Any]:
    others = {name: value for name, value in options.items() if name not in _MECHANISM_OPTIONS}
    if not str(others.setdefault("security.protocol", "SASL_SSL")).upper().startswith("SASL_"):
        raise UsageError("kafka: AWS_MSK_IAM needs security.protocol SASL_SSL, which is its default")
    return {**others, "sasl.mechanism": "OAUTHBEARER"}


def find_region(bootstrap_servers: str) -> str:
    if found := _BROKER_REGION.search(bootstrap_servers.lower()):
        return found[1]
    if region := os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION"):
        return region
    raise UsageError("kafka: AWS_MSK_IAM needs a region, and the brokers' names hold none; set AWS_REGION")


class _SignedToken(NamedTuple):
    text: str
    renew_at: float
    expires_at: float


class MskTokens:
    """An `oauth_cb` that clients share. Each calls it from a thread of its own, whether or not it is polled.

    Only the constructor raises. If a later token can't be made, clients get the last one and soon ask again, so once
    that has expired they wait as in any other outage.
    """

    def __init__(self, region: str) -> None:
        self.region = region
        self._credentials = _AwsCredentials()
        self._token = self._sign()
        self._lock = threading.Lock()
        self._renewal: threading.Thread | None = None

    def __call__(self, _config: str | None) -> tuple[str, float]:
        if time.time() >= self._token.renew_at:
            with self._lock:
                if not (self._renewal and self._renewal.is_alive()):
                    self._renewal = threading.Thread(target=self._renew, name="msk-token", daemon=True)
                    self._renewal.start()
            self._renewal.join(_PATIENCE_SECONDS)
        token, now = self._token, time.time()
        return token.text, token.expires_at if now < token.renew_at else now + _RETRY_SECONDS

    def _renew(self) -> None:
        try:
            self._token = self._sign()
        except (UsageError, UnavailableError) as fault:
            log.warning("the login to Kafka was not renewed: %s", fault)

    def _sign(self) -> _SignedToken:
        try:
            from aws_msk_iam_sasl_signer.MSKAuthTokenProvider import generate_auth_token_from_credentials_provider
            from botocore.credentials import CredentialProvider
        except ImportError:
            raise UsageError(
                "kafka: AWS_MSK_IAM needs Amazon's signer; install Gatekeeper with its extra, odcs-gatekeeper[msk]"
            ) from None
        provider = CredentialProvider()
        provider.load = self._credentials.load
        text, expires_ms = generate_auth_token_from_credentials_provider(self.region, provider)
        now, expires_at = time.time(), expires_ms / 1000
        return _SignedToken(text, now + (expires_at - now) / 2, expires_at)


class _AwsCredentials:
    """From the AWS SDK's usual places."""

    def __init__(self) -> None:
        self._found: Any = None

    def load(self) -> Any:
        from botocore.credentials import RefreshableCredentials
        from botocore.session import Session

        try:
            # A new search would assume a role under a new name, and Kafka won't let a connection change its principal.
            # Plain keys are read again, as their file may have been rewritten.
            if not isinstance(self._found, RefreshableCredentials):
                self._found = Session().get_credentials()
            keys = self._found and self._found.get_frozen_credentials()
        except Exception as fault:
            raise _without_secrets(fault) from None
        if not (keys and keys.access_key and keys.secret_key):
            raise UsageError(
                "kafka: AWS_MSK_IAM found no AWS credentials; give this process an IAM role, "
                "or set AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
            )
        return keys


def _without_secrets(fault: Exception) -> Exception:
    """Most messages are left out, as they can quote what a credential process or server answered."""
    from botocore import exceptions as aws

    problem = "kafka: AWS_MSK_IAM can't get AWS credentials"
    if isinstance(fault, aws.ProfileNotFound | aws.PartialCredentialsError | aws.ConfigParseError | FileNotFoundError):
        return UsageError(f"{problem}: {' '.join(str(fault).split())}")
    if isinstance(fault, aws.CredentialRetrievalError):
        return UnavailableError(f"{problem}: the provider {fault.kwargs['provider']} failed")
    if isinstance(fault, aws.ClientError):
        return UnavailableError(f"{problem}: {fault.operation_name} gave {fault.response.get('Error', {}).get('Code')}")
    return UnavailableError(f"{problem}: {type(fault).__name__}")
