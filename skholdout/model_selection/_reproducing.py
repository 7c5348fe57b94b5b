"""Whether fitting a clone gives a model again, and what a clone would bring along ready-made."""

import dis
import inspect
import sys
from collections.abc import Iterator, Mapping
from functools import partial
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, clone

from skholdout.model_selection._model import METHODS

_PLAIN = (str, bytes, int, float, type(None), np.generic, type, ModuleType)
_MOST_ITEMS, _DEEPEST = 200, 12
# Threads add in varying order. One more training row moves a fit by far more than this.
_ROUNDING = 1e-9


def carried_parts(estimator: Any) -> Iterator[Any]:
    """Yield the objects that a clone would hold as they are, and not as new, unfitted ones."""
    return _carried(estimator, True, {}, 0)


def is_prefitted(part: Any) -> bool:
    """Whether this is a model that has learned something already."""
    if not any(hasattr(type(part), name) for name in (*METHODS, "transform")):
        return False
    if not hasattr(part, "fit"):  # such as a booster, as opposed to a table
        return any(hasattr(type(part), name) for name in METHODS)
    learned = {name for name in getattr(part, "__dict__", ()) if name.endswith("_")}
    return bool(learned and learned - set(inspect.signature(type(part)).parameters))


def same_state(one: Any, other: Any) -> bool:
    """Whether two objects would be pickled alike, by value. It may raise for what cannot be."""
    waiting, seen = [(one, other)], {}
    while waiting:
        a, b = pair = waiting.pop()
        if a is b or (id(a), id(b)) in seen:
            continue
        seen[id(a), id(b)] = pair  # keeps them alive, so that no id is used again
        if isinstance(a, np.ndarray) and isinstance(b, np.ndarray) and a.dtype.names is None:
            if a.shape != b.shape or not (a.dtype.hasobject or _same_numbers(a, b)):
                return False
            waiting += zip(a.flat, b.flat, strict=True) if a.dtype.hasobject else ()
        elif isinstance(a, float | np.floating) and isinstance(b, float | np.floating):
            if not _same_numbers(np.asarray(a), np.asarray(b)):
                return False
        elif isinstance(a, (*_PLAIN, bytearray, set, frozenset)):
            if a != b:
                return False
        else:
            first, second = _state(a), _state(b)
            if type(a) is not type(b) or first.keys() != second.keys():
                return False
            waiting += [(first[name], second[name]) for name in first]
    return True


def _same_numbers(a: Any, b: Any) -> bool:
    if a.dtype.kind != "f" or b.dtype.kind != "f":
        return a.dtype.kind == b.dtype.kind and a.tobytes() == b.astype(a.dtype).tobytes()
    return bool(np.allclose(a, b, rtol=_ROUNDING, atol=0, equal_nan=True))


def _state(thing: Any) -> Mapping[Any, Any]:
    if isinstance(thing, np.ndarray):  # field by field, since the padding between them varies
        return {name: thing[name] for name in thing.dtype.names or ()}
    if type(thing) in (list, tuple):
        return dict(enumerate(thing))
    if isinstance(thing, dict):
        return thing
    if isinstance(thing, FunctionType):  # such as one that fit defines
        cells = [cell.cell_contents for cell in thing.__closure__ or ()]
        return {thing.__code__: cells, "defaults": thing.__defaults__}
    if hasattr(thing, "get_tree_stats"):  # a tree of neighbours also counts its queries
        return dict(enumerate(thing.get_arrays()))
    if hasattr(thing, "best_estimator_"):  # a search also keeps its timings
        return {"winner": thing.best_estimator_}
    parts = thing.__reduce_ex__(4)
    if isinstance(parts, str):
        return {parts: None}
    return {at: list(one) if isinstance(one, Iterator) else one for at, one in enumerate(parts)}


def _carried(thing: Any, is_cloned: bool, seen: dict[int, Any], depth: int) -> Iterator[Any]:
    if isinstance(thing, (*_PLAIN, np.ndarray)) or id(thing) in seen or depth > _DEEPEST:
        return
    parts: Any = ()
    if isinstance(thing, list | tuple | set | dict):
        parts = list(thing.values() if isinstance(thing, dict) else thing)[:_MOST_ITEMS]
    elif is_cloned and hasattr(thing, "get_params"):
        own_way = getattr(type(thing), "__sklearn_clone__", BaseEstimator.__sklearn_clone__)
        if own_way is BaseEstimator.__sklearn_clone__:
            parts = [*thing.get_params(deep=False).values(), *_own_code(type(thing))]
        else:  # as a FrozenEstimator has
            parts, is_cloned = [clone(thing)], False
    else:
        seen[id(thing)], is_cloned = thing, False
        yield thing
        parts = _held_by(thing)
    for part in parts:
        yield from _carried(part, is_cloned, seen, depth + 1)


def _held_by(thing: Any) -> list[Any]:
    if isinstance(thing, partial):
        return [thing.func, thing.args, thing.keywords]
    if inspect.ismethod(thing):
        return [thing.__self__]
    if isinstance(thing, FunctionType):
        if _is_installed(thing.__module__):
            return []
        cells = [cell.cell_contents for cell in thing.__closure__ or () if cell != type(cell)()]
        named = [thing.__globals__.get(name) for name in _globals_read(thing.__code__)]
        return [thing.__defaults__, thing.__kwdefaults__, *cells, *named]
    is_splitter = hasattr(type(thing), "get_n_splits")
    return (
        [] if is_splitter else [*getattr(thing, "__dict__", {}).values(), *_own_code(type(thing))]
    )


def _own_code(cls: type) -> list[Any]:
    """Return the methods of a class of the user's, which may call a model that it does not hold."""
    own = (vars(base).values() for base in cls.__mro__ if not _is_installed(base.__module__))
    return [member for members in own for member in members if isinstance(member, FunctionType)]


def _globals_read(code: CodeType) -> Iterator[str]:
    for step in dis.get_instructions(code):
        if isinstance(step.argval, CodeType):
            yield from _globals_read(step.argval)
        elif step.opname == "LOAD_GLOBAL":
            yield step.argval


def _is_installed(module: str | None) -> bool:
    root = (module or "").partition(".")[0]
    file = getattr(sys.modules.get(root), "__file__", None) or ""
    is_ours_or_pythons = root == "skholdout" or root in sys.stdlib_module_names
    return is_ours_or_pythons or "site-packages" in file or "dist-packages" in file
