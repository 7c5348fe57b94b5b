import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from skholdout._ids import canonical_id

NOON = pd.Timestamp("2024-03-01 12:00", tz="UTC")
KINDS = [
    [7, 7.0, "7", np.int8(7), np.float32(7), Decimal("7.0"), np.str_("7")],
    ["007"],
    [7.5, "7.5"],
    [2**63 + 1, str(2**63 + 1), np.uint64(2**63 + 1)],
    [None, np.nan, pd.NA, pd.NaT, np.datetime64("NaT", "s")],
    [NOON, NOON.tz_convert("Asia/Tokyo"), NOON.to_pydatetime(), np.datetime64("2024-03-01T12")],
    [NOON + pd.Timedelta(1), np.datetime64("2024-03-01T12:00:00.000000001")],
    [dt.date(9999, 12, 31), np.datetime64("9999-12-31"), dt.datetime(9999, 12, 31)],
    [dt.timedelta(seconds=7), pd.Timedelta(seconds=7), np.timedelta64(7000, "ms")],
    [pd.Timedelta(-7), np.timedelta64(-7, "ns")],
]


@pytest.mark.parametrize("forms", KINDS, ids=lambda forms: str(forms[0]))
def test_the_forms_of_one_id_agree(forms):
    assert len(set(map(canonical_id, forms))) == 1


def test_different_ids_stay_apart():
    assert len({canonical_id(forms[0]) for forms in KINDS}) == len(KINDS)
