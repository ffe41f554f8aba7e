"""Finding and loading the data products that `--products` names."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from gatekeeper.cli.render.output import Located
from gatekeeper.contract.model.findings import Code
from gatekeeper.contract.model.product import Product
from gatekeeper.contract.odps import read_product
from gatekeeper.contract.yaml.source import MAX_FILE_BYTES
from gatekeeper.errors import UsageError, file_errors
from gatekeeper.workspace.folder import files_in


@dataclass
class LoadedProducts:
    products: list[Product] = field(default_factory=list)
    errors: list[Located] = field(default_factory=list)


def load_products(paths: list[Path] | None, values: Mapping[str, str]) -> LoadedProducts:
    """A folder may hold other files, such as contracts."""
    loaded = LoadedProducts()
    for path in paths or ():
        for file in files_in(path) if path.is_dir() else [path]:
            with file_errors("read", file), file.open("rb") as opened:
                errors, product = read_product(opened.read(MAX_FILE_BYTES + 1), values)
            is_other = errors and errors[0].code is Code.NOT_ODPS and ".odps." not in file.name.lower()
            if product:
                loaded.products.append(product)
            elif not (is_other or ".odcs." in file.name.lower()) or file == path:
                loaded.errors += [Located(str(file), each) for each in errors]
    if paths and not (loaded.products or loaded.errors):
        raise UsageError(f"there is no data product in {', '.join(map(str, paths))}")
    return loaded
