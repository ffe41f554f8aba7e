"""The Python API. Import it from `gatekeeper` itself."""

from gatekeeper.api.contract import Contract, ContractError, load_contract
from gatekeeper.api.serializer import ContractSerializer, ViolationError
from gatekeeper.api.validator import Violation

__all__ = ["Contract", "ContractError", "ContractSerializer", "Violation", "ViolationError", "load_contract"]
