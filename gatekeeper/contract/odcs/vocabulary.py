"""The keys that ODCS v3.0 to v3.2 define, by the place where they stand."""

from gatekeeper.contract.model.rules import Operator


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_ANNOTATIONS = _words("id description tags customProperties authoritativeDefinitions")
_ELEMENT = _ANNOTATIONS | _words(
    "name physicalName physicalType logicalType businessName deprecated synonyms properties relationships quality"
)

CONTRACT = _ANNOTATIONS | _words(
    "apiVersion kind name version status tenant servers dataProduct domain context schema support price team "
    "roles slaDefaultElement slaProperties contractCreatedTs info"
)
OBJECT = _ELEMENT | _words("dataGranularityDescription context")
PROPERTY = _ELEMENT | _words(
    "primaryKey primaryKeyPosition logicalTypeOptions required unique semanticType partitioned "
    "partitionKeyPosition classification encryptedName transformSourceObjects transformLogic "
    "transformDescription examples enum criticalDataElement items map"
)
OPTIONS = _words(
    "minLength maxLength pattern format minimum maximum exclusiveMinimum exclusiveMaximum multipleOf timezone "
    "defaultTimezone minProperties maxProperties required minItems maxItems uniqueItems dimensions elementType "
    "distanceMetric embeddingModel embeddingModelVersion normalized"
)
RULE_MEANING = frozenset(Operator) | _words("id type metric rule arguments unit query validValues")
RULE = (
    RULE_MEANING
    | _ANNOTATIONS
    | _words("name businessImpact dimension method schedule scheduler severity engine implementation")
)
SERVICE_LEVEL = _ANNOTATIONS | _words("property value valueExt unit element driver scheduler schedule")
CUSTOM_PROPERTY = _words("id property value description vendor")
KAFKA_SERVER = _words("id server type description environment roles customProperties host format encoding topic")
