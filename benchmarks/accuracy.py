"""Every accuracy and bias figure in the docs: `python -m benchmarks.accuracy [PART...]`.

Each part is one `fairtail evaluate`. One whose table is in `results/` is not run again.
"""

import subprocess

from benchmarks.data import PAPER_GAMMA, RESULTS, chosen, files_of
from benchmarks.processes import FAIRTAIL


def _with_each_debiasing(model: str) -> str:
    return ",".join([model, *(f"{model}+{name}" for name in ("ipl", "ipw", "po", "macr", "dpr"))])


_WEIGHTING = "--protocol long-tail --method mf,rankals,popular,random --alpha 0.25,0.5"
_DEFAULT = "--method blend --seeds 3"
PARTS = {
    "ipl-ml-1m": ("ml-1m", "--method " + ",".join(map(_with_each_debiasing, ("mf", "lightgcn")))),
    "ipl-sweep": ("ml-1m", "--method mf+ipl --lambda-f 0.001,0.004,0.016 --seeds 3"),
    "ipl-gowalla-mf": ("gowalla", "--method mf,mf+ipl"),
    "ipl-gowalla-lightgcn": ("gowalla", "--method lightgcn,lightgcn+ipl"),
    "weighting-ml-1m": ("ml-1m", _WEIGHTING),
    "weighting-epinions": ("epinions", _WEIGHTING),
    "default-ml-1m": ("ml-1m", _DEFAULT),
    "default-gowalla": ("gowalla", _DEFAULT),
    "budget-ml-1m": ("ml-1m", f"{_DEFAULT} --set accuracy_budget=0.06"),
    "budget-gowalla": ("gowalla", f"{_DEFAULT} --set accuracy_budget=0.15"),
    "given-gowalla": ("gowalla", f"{_DEFAULT} --protocol given --set accuracy_budget=0"),
    "weights-ml-1m": ("ml-1m", f"{_DEFAULT} --protocol long-tail --weights popularity,coverage"),
    "value-online-retail": ("online-retail", f"{_DEFAULT} --weights value --alpha 0.1,0.25,0.5"),
}
_ABLATIONS = {
    "offsets": "accuracy_budget=0",
    "neighbours": "neighbours=0",
    "regulariser": "lambda_f=0",
    "either": "accuracy_budget=0 --set lambda_f=0",
    "fine-tune": "steps=0",
}
PARTS |= {
    f"without-{part}-{name}": (name, f"--method blend --set {setting} --seeds {seeds}")
    for part, setting in _ABLATIONS.items()
    for name, seeds in (("ml-1m", 3), ("gowalla", 1))
}


def table_of(part: str) -> str:
    name, options = PARTS[part]
    saved = RESULTS / f"{part}.txt"
    if not saved.exists():
        files = files_of(name)
        command = [*FAIRTAIL, "evaluate", *files, *options.split()]
        command += [f"--set=gamma={PAPER_GAMMA[name]}"] if name in PAPER_GAMMA else []
        command += [] if "--protocol" in options else ["--protocol=ipl"]
        command += ["--items", *files] if "value" in options else []
        RESULTS.mkdir(exist_ok=True)
        saved.write_text(subprocess.check_output(command, text=True))
    return saved.read_text()


if __name__ == "__main__":
    for part in chosen(list(PARTS)):
        print(f"## {part}: {' '.join(PARTS[part])}\n\n{table_of(part)}", flush=True)
