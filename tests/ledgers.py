"""A guarantee needs a ledger, so tests that ask for one get a new file each."""

import functools
import tempfile
import uuid
from pathlib import Path

from skholdout import ReusableHoldoutCV


@functools.cache
def _folder():
    return tempfile.TemporaryDirectory(prefix="skholdout-tests-")


def new_ledger():
    return Path(_folder().name, f"{uuid.uuid4().hex}.db")


def splitter(*arguments, **options):
    return ReusableHoldoutCV(*arguments, **{"ledger": new_ledger()} | options)
