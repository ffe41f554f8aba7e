"""Errors that stop a new registration and nothing else, as a contract that has them may be registered already."""

from collections.abc import Iterator

from gatekeeper.contract.model.contract import DataContract
from gatekeeper.contract.model.fields import Field
from gatekeeper.contract.model.findings import Code, Finding, error
from gatekeeper.contract.model.names import illegal_topic
from gatekeeper.formats.avro.schema.compiler import illegal_names
from gatekeeper.formats.languages import name_clashes


def design_errors(contract: DataContract) -> Iterator[Finding]:
    """`lint` and `diff` report these too."""
    for topic in contract.objects:
        for record in topic.record.walk() if topic.uses_avro else ():
            for field, alias, owner in clashing_aliases(record):
                taken = "is the name" if alias == owner.name else "is also an alias"
                message = (
                    f"the alias {alias!r} {taken} of the field {owner.name!r}, so Java consumers can't read the records"
                )
                yield error(field.position, Code.DUPLICATE_NAME, message, "remove the alias")
    yield from name_clashes(contract)


def kafka_name_errors(contract: DataContract) -> Iterator[Finding]:
    """A contract for files or tables may have any names, until it is put on a topic."""
    for topic in contract.objects:
        if illegal := illegal_topic(topic.name, topic.position):
            yield illegal
        yield from illegal_names(topic) if topic.uses_avro else ()


def clashing_aliases(record: Field) -> Iterator[tuple[Field, str, Field]]:
    """Each field with an alias that another has claimed, the alias, and the other."""
    owners = dict(record.by_name)
    for field in record.children:
        for alias in field.aliases:
            if (owner := owners.setdefault(alias, field)) is not field:
                yield field, alias, owner
