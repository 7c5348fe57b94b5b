"""A model's name and settings, for the ledger. Free text may be a secret, so none is kept."""

import functools
import inspect
import math
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from skholdout.model_selection._model import library_class

_MOST_SETTINGS = 100


def model_label(model: Any) -> str:
    """Return the name of a function, or of the class of a model or of its last step."""
    if isinstance(model, functools.partial):
        return model_label(model.func)
    if inspect.ismethod(model):
        return f"{model_label(model.__self__)}.{model.__name__}"
    if isinstance(model, Pipeline):
        return model_label(model.steps[-1][1])
    return model.__name__ if inspect.isroutine(model) else type(model).__name__


def model_settings(model: Any) -> dict[str, Any]:
    """Return the numbers, booleans and None, and the options of scikit-learn's own classes."""
    if inspect.ismethod(model):
        return model_settings(model.__self__)
    kept: dict[str, Any] = {}
    with suppress(Exception):  # get_params is the user's code
        settings = _settings(model)
        for name, value in settings.items():
            owner = settings.get(name.rpartition("__")[0], model)
            kept |= harmless({name: value}, type(owner))
    return dict(list(kept.items())[-_MOST_SETTINGS:])  # a pipeline's last step comes last


def harmless(settings: Mapping[str, Any], owner: Any) -> dict[str, Any]:
    """Keep what cannot be a secret. Text passes only if scikit-learn's manual quotes it."""
    is_scikit_learns = (getattr(owner, "__module__", None) or "").startswith("sklearn.")
    manual = (owner.__doc__ or "").replace('"', "'") if is_scikit_learns else ""
    kept: dict[str, Any] = {}
    for name, setting in settings.items():
        value = setting.item() if isinstance(setting, np.generic) else setting
        if (isinstance(value, float) and not math.isfinite(value)) or (
            isinstance(value, tuple) and all(type(part) in (int, float) for part in value)
        ):
            kept[name] = str(value)
        elif value is None or type(value) in (bool, int, float):
            kept[name] = value
        elif isinstance(value, str) and f"'{value}'" in manual:
            kept[name] = str(value)
    return kept


def _settings(model: Any) -> dict[str, Any]:
    if library_class(model):
        return {**model.params, "num_trees": model.num_trees()}
    if hasattr(model, "get_params"):
        return model.get_params()
    return {name: part.default for name, part in inspect.signature(model).parameters.items()}
