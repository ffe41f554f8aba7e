"""Made-up AWS keys, and a broker that checks logins with them as MSK's IAM does."""

import os
import re
from pathlib import Path

from tests.support.certificates import make_certificates
from tests.support.servers import Kafka
from tests.support.tools import free_port

REGION, KEY_ID, SECRET_KEY = "eu-north-1", "MADEUPKEYID", "made-up-secret-key"


def use_made_up_keys(monkeypatch):
    """Neither the developer's own AWS settings nor a metadata address must ever be consulted."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name in "AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG":
        monkeypatch.setenv(name, os.devnull)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_REGION", REGION)
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", KEY_ID)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", SECRET_KEY)


class IamKafka(Kafka):
    """Clients log in at `iam_address`, and must do so again before their token expires. Tests use a plain listener."""

    def __init__(self, folder):
        certificates, self.iam_address = make_certificates(folder / "tls"), f"127.0.0.1:{free_port()}"
        self.ca = str(certificates.ca)
        properties = {
            "listeners": f"PLAINTEXT://{{address}},CONTROLLER://{{controller}},SASL_SSL://{self.iam_address}",
            "advertised.listeners": f"PLAINTEXT://{{address}},SASL_SSL://{self.iam_address}",
            "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL_SSL:SASL_SSL",
            "sasl.enabled.mechanisms": "OAUTHBEARER",
            "listener.name.sasl_ssl.oauthbearer.sasl.server.callback.handler.class": "IamValidator",
            "listener.name.sasl_ssl.oauthbearer.sasl.jaas.config": (
                "org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required "
                f'unsecuredLoginStringClaim_sub="broker" region="{REGION}" keyId="{KEY_ID}" secret="{SECRET_KEY}";'
            ),
            "connections.max.reauth.ms": 3_600_000,
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": certificates.keystore,
        }
        super().__init__(folder, properties, plugins=[Path(__file__).with_name("IamValidator.java")])

    def accepted(self):
        """When each token was signed, in seconds."""
        return [int(each) / 1000 for each in self._logins("accepted")]

    def refused(self):
        """What was wrong with each token."""
        return self._logins("refused")

    def _logins(self, outcome):
        return re.findall(rf"IAM {outcome} (.*)\n", (self._folder / "kafka.log").read_text())
