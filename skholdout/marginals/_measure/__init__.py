"""From exact counts to a release: the workload, the plan, the noise and the budget."""

from skholdout.marginals._measure._budget import PrivacyBudget, charge_fit
from skholdout.marginals._measure._degree_choice import Planner, require_degree_within_order
from skholdout.marginals._measure._design import Design, declares_complete, summed_columns
from skholdout.marginals._measure._error_model import (
    CONJUNCTION_SHARE,
    SET_SHARE,
    ErrorModel,
    gaussian_margin,
    laplace_margin,
)
from skholdout.marginals._measure._exact_counts import ExactCounts
from skholdout.marginals._measure._fit_record import FitRecord
from skholdout.marginals._measure._lattice import (
    block_positions,
    distinct_rows,
    group_rows,
    offsets_of,
)
from skholdout.marginals._measure._left_out import ErrorRates, LeftOut
from skholdout.marginals._measure._measuring import measure_marginals
from skholdout.marginals._measure._plan import POLYNOMIALS, SUM_STEPS, Plan, Summed
from skholdout.marginals._measure._polynomial import (
    Polynomial,
    elementary_symmetric,
    exact_polynomial,
    krawtchouk,
    threshold,
)
from skholdout.marginals._measure._private_table import (
    ROW_COUNT_SHARE,
    Measurement,
    PrivateTable,
    RowBudget,
    rows_to_plan_for,
)
from skholdout.marginals._measure._refinement import (
    RefinedErrorModel,
    kept_cells,
    largest_shares,
    refinement_plan,
)
from skholdout.marginals._measure._release import Release
from skholdout.marginals._measure._release_plan import ReleasePlan, plan_release
from skholdout.marginals._measure._sums import can_be_summed, require_summable, sums_workload
from skholdout.marginals._measure._workload import MAX_RELEASE_CELLS, MAX_RELEASE_SETS, Workload

__all__ = [
    "CONJUNCTION_SHARE",
    "MAX_RELEASE_CELLS",
    "MAX_RELEASE_SETS",
    "POLYNOMIALS",
    "ROW_COUNT_SHARE",
    "SET_SHARE",
    "SUM_STEPS",
    "Design",
    "ErrorModel",
    "ErrorRates",
    "ExactCounts",
    "FitRecord",
    "LeftOut",
    "Measurement",
    "Plan",
    "Planner",
    "Polynomial",
    "PrivacyBudget",
    "PrivateTable",
    "RefinedErrorModel",
    "Release",
    "ReleasePlan",
    "RowBudget",
    "Summed",
    "Workload",
    "block_positions",
    "can_be_summed",
    "charge_fit",
    "declares_complete",
    "distinct_rows",
    "elementary_symmetric",
    "exact_polynomial",
    "gaussian_margin",
    "group_rows",
    "kept_cells",
    "krawtchouk",
    "laplace_margin",
    "largest_shares",
    "measure_marginals",
    "offsets_of",
    "plan_release",
    "refinement_plan",
    "require_degree_within_order",
    "require_summable",
    "rows_to_plan_for",
    "summed_columns",
    "sums_workload",
    "threshold",
]
