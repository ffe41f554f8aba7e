"""The Python API. Import it from `gatekeeper` itself."""

from gatekeeper.api.contract import Contract, ContractError, load_contract
from gatekeeper.api.deserializer import ContractDeserializer
from gatekeeper.api.serializer import ContractSerializer
from gatekeeper.api.violations import Violation, ViolationError

__all__ = [
    "Contract",
    "ContractDeserializer",
    "ContractError",
    "ContractSerializer",
    "Violation",
    "ViolationError",
    "load_contract",
]
