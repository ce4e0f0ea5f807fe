"""Statistics of unpenalised and Firth fits, on arrays.

Coefficients come in the engine's shape and apply to [1, X] as given. Results come as a *table*, which has
one row for each of those columns and one column for each class but the first. Flat indices run along
the table's rows.
"""

from ogive.engine.inference.baseline import against_baseline, from_baseline
from ogive.engine.inference.firth import FirthFit, firth_refusal, fit_firth, flic
from ogive.engine.inference.information import Information
from ogive.engine.inference.profile import Profile
from ogive.engine.inference.redundancy import redundant_columns

__all__ = [
    "FirthFit",
    "Information",
    "Profile",
    "against_baseline",
    "firth_refusal",
    "fit_firth",
    "flic",
    "from_baseline",
    "redundant_columns",
]
