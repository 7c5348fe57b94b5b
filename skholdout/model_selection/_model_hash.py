"""A hash of a model's contents that survives saving and loading.

``joblib.hash`` does not: it sees array layout, padding, and which equal objects are shared.
"""

import hashlib
import pickle
from types import CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np


def model_hash(model: Any) -> str | None:
    """Return None for a model that cannot be pickled, or that refers to itself."""
    running = hashlib.sha256()
    pickler = _ByValue(SimpleNamespace(write=running.update), protocol=4)
    pickler.fast = True  # no memo, so sharing makes no difference
    try:
        pickler.dump(model)
    except Exception:  # pickling fails in many ways
        return None
    return running.hexdigest()


class _ByValue(pickle.Pickler):
    def reducer_override(self, obj: Any) -> Any:
        value = _value_of(obj)
        return NotImplemented if value is None else (list, (value,))


def _value_of(obj: Any) -> list[Any] | None:
    if type(obj) in (np.ndarray, np.memmap):
        if obj.dtype.names:
            return [obj[name] for name in obj.dtype.names]
        return [obj.dtype.str, obj.shape, obj.tolist() if obj.dtype.hasobject else obj.tobytes()]
    # Lambdas and a notebook's functions have no name that fixes their code.
    if isinstance(obj, FunctionType) and (obj.__module__ == "__main__" or "<" in obj.__qualname__):
        cells = [cell.cell_contents for cell in obj.__closure__ or ()]
        used = [obj.__globals__.get(name) for name in obj.__code__.co_names]
        return [obj.__code__, obj.__defaults__, obj.__kwdefaults__, cells, used]
    if isinstance(obj, ModuleType):
        return [obj.__name__]
    if isinstance(obj, CodeType):
        return [obj.co_code, obj.co_consts, obj.co_names]
    if isinstance(obj, type) and "<locals>" in obj.__qualname__:
        return [obj.__module__, obj.__qualname__]
    return None
