"""Data contracts, enforced on Kafka. What this module exports is the public API; the rest is private."""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.1.0"
__all__ = [
    "Contract",
    "ContractDeserializer",
    "ContractError",
    "ContractSerializer",
    "Violation",
    "ViolationError",
    "__version__",
    "load_contract",
]

if TYPE_CHECKING:
    from gatekeeper.api import (
        Contract,
        ContractDeserializer,
        ContractError,
        ContractSerializer,
        Violation,
        ViolationError,
        load_contract,
    )
else:

    def __getattr__(name: str) -> object:
        """The API loads on first use: `run` must set polars' thread count before anything imports it."""
        if name not in __all__:
            raise AttributeError(f"module 'gatekeeper' has no attribute {name!r}")
        return getattr(import_module("gatekeeper.api"), name)

    def __dir__() -> list[str]:
        return __all__
