"""Let the pickles of the first release find the private modules that they name.

Each submodule has a table ``MOVED``, from an old module's name to what it held. Nothing here is
imported until such a pickle is opened.
"""

import importlib
import sys
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

_TABLES = {"marginals": "_marginals", "mechanisms": "_mechanisms", "model_selection": "_holdout"}


def _contents(module: str) -> dict[str, Any] | None:
    root, _, rest = module.partition(".")
    package, private, _ = rest.partition("._")
    if root != "skholdout" or not private or package not in _TABLES:
        return None
    return importlib.import_module(f"{__name__}.{_TABLES[package]}").MOVED.get(module)


class _MovedModules(MetaPathFinder, Loader):
    def find_spec(self, fullname: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        contents = _contents(fullname)
        if contents is None:
            return None
        return ModuleSpec(fullname, self, loader_state=contents, is_package=True)

    def exec_module(self, module: ModuleType) -> None:
        assert module.__spec__ is not None
        vars(module).update(module.__spec__.loader_state)


def install() -> None:
    """Answer last, so only for modules that no longer exist."""
    sys.meta_path.append(_MovedModules())
