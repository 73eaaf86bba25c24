"""The debiasing methods. A new one is a subclass of `Bpr`, a line here and a setting's name."""

from fairtail.settings import DebiasName
from fairtail.training.gradient.debias import dpr, ipl, ipw, macr, po
from fairtail.training.gradient.objective import Bpr

OBJECTIVES: dict[DebiasName, type[Bpr]] = {
    "none": Bpr,
    "ipl": ipl.Ipl,
    "ipw": ipw.Ipw,
    "po": po.Po,
    "macr": macr.Macr,
    "dpr": dpr.Dpr,
}
