"""A broker with SASL/SCRAM over TLS and ACLs. Workers log in, and tests use a plain listener as a superuser."""

import re
from contextlib import contextmanager

from confluent_kafka.admin import (
    AclBinding,
    AclBindingFilter,
    AclOperation,
    AclPermissionType,
    ResourcePatternType,
    ResourceType,
)

from tests.support.certificates import make_certificates
from tests.support.servers import Kafka
from tests.support.tools import free_port

PASSWORD = "correct-horse"


@contextmanager
def secured_kafka(folder):
    """Yields the broker, and the variables with which a worker logs in."""
    certificates, address = make_certificates(folder / "tls"), f"127.0.0.1:{free_port()}"
    properties = {
        "listeners": f"PLAINTEXT://{{address}},CONTROLLER://{{controller}},SASL_SSL://{address}",
        "advertised.listeners": f"PLAINTEXT://{{address}},SASL_SSL://{address}",
        "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL_SSL:SASL_SSL",
        "sasl.enabled.mechanisms": "SCRAM-SHA-512",
        "listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config": (
            "org.apache.kafka.common.security.scram.ScramLoginModule required;"
        ),
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": certificates.keystore,
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS",
    }
    login = {
        "GATEKEEPER_BOOTSTRAP_SERVERS": address,
        "GATEKEEPER_KAFKA__SECURITY_PROTOCOL": "SASL_SSL",
        "GATEKEEPER_KAFKA__SASL_MECHANISM": "SCRAM-SHA-512",
        "GATEKEEPER_KAFKA__SASL_USERNAME": "gatekeeper",
        "GATEKEEPER_KAFKA__SASL_PASSWORD": PASSWORD,
        "GATEKEEPER_KAFKA__SSL_CA_LOCATION": str(certificates.ca),
    }
    user = ("--add-scram", f"SCRAM-SHA-512=[name=gatekeeper,password={PASSWORD}]")
    with Kafka(folder, properties, user) as broker:
        yield broker, login


def documented_acls(page, stage, topic):
    def constant(word):
        return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", word).upper()

    table = page.partition("## ACLs")[2].replace("gatekeeper.verdicts", stage.verdicts_topic)
    return {
        (
            ResourceType[constant(kind)],
            name.replace("<group>", stage.name).replace("<topic>", topic),
            ResourcePatternType[pattern.upper()],
            "User:gatekeeper",
            "*",
            AclOperation[constant(operation)],
            AclPermissionType.ALLOW,
        )
        for kind, name, pattern, operations in re.findall(r"\| (\w+) \| `(.+?)` \| (literal|prefixed) \|(.*)", table)
        for operation in re.findall(r"\w+", operations)
    }


def grant(stage, acls):
    for done in stage.admin.create_acls([AclBinding(*each) for each in acls]).values():
        done.result()
    # The controller answers before the broker has applied them.
    stage.until(lambda: all(stage.admin.describe_acls(AclBindingFilter(*each)).result() for each in acls))
