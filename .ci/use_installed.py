"""Use an installed skholdout, with none of its extras, as a new user would.

The argument is the checkout, whose quickstart and README examples are run.
"""

import re
import runpy
import sys
import warnings
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path

import numpy as np

import skholdout

assert "site-packages" in skholdout.__file__
assert files(skholdout).joinpath("py.typed").is_file()
assert not any(map(find_spec, ["pandas", "statsmodels"]))

checkout = Path(sys.argv.pop())
warnings.simplefilter("error", UserWarning)

runpy.run_path(str(checkout / "examples" / "quickstart.py"))

readme = (checkout / "README.md").read_text(encoding="utf-8")
blocks = re.findall(r"^```python\n(.*?)^```", readme, re.MULTILINE | re.DOTALL)
assert len(blocks) >= 2
exec("\n".join(blocks), {})

rows = np.random.default_rng(0).integers(2, size=(2000, 4))
transformer = skholdout.PrivateMarginalsTransformer(domain=[0, 1], n_jobs=2).fit(rows)
transformer.summary_.save("summary.npz")
assert abs(skholdout.MarginalSummary.load("summary.npz").query({0: 1, 1: 1}).value - 0.25) < 0.2
