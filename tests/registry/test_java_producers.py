"""Looks up the schema of a class that Java Avro generated. Confluent's serializer is not on Maven Central."""

import subprocess
from pathlib import Path

import pytest

from tests.registry.desk import ID, NOTE, compiled
from tests.support.contracts import document, prop
from tests.support.tools import classpath, java

pytestmark = pytest.mark.slow

PROPERTIES = [
    ID,
    NOTE,
    prop("sent_at", "timestamp"),
    prop("price", "number", physicalType="decimal(10,2)"),
    prop("address", "object", properties=[prop("city")]),
    prop("tags", "array", items={"logicalType": "string"}),
]


@pytest.fixture(scope="module")
def java_schemas(tmp_path_factory):
    """With avro.java.string, and without."""
    folder = tmp_path_factory.mktemp("java")
    (folder / "schema.avsc").write_text(compiled(document(*PROPERTIES)))
    jars, source = classpath("org.apache.avro:avro-compiler:1.12.2"), Path(__file__).with_name("GeneratedSchema.java")
    command = [java(), "-XX:TieredStopAtLevel=1", "-cp", jars, source, "schema.avsc"]
    return subprocess.check_output(command, cwd=folder, text=True).splitlines()


@pytest.mark.parametrize(
    ("registry_url", "matches_by_meaning"), [("sandbox", True), ("apicurio", False)], indirect=["registry_url"]
)
def test_a_generated_class_is_found_only_without_its_java_properties_and_not_by_exact_text(
    java_schemas, desk, matches_by_meaning
):
    contract = desk.contract("1.0.0", *PROPERTIES)
    desk.register(contract)
    assert (schema_id := desk.look_up(contract))
    assert ["avro.java.string" in each for each in java_schemas] == [True, False]

    found = [desk.ask("POST", f"/subjects/{desk.subject}", {"schema": each}) for each in java_schemas]
    assert [each and each["id"] for each in found] == [None, schema_id if matches_by_meaning else None]
