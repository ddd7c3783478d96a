"""Counts the proofs that get certificates which their checkers confirm, by the method that found them.

    python benchmarks/certificates.py [--only TEXT] [--timeout SECONDS]

It takes each `check` in tests/cases, of some examples and of some fitted pipelines that is proved or bounds
the largest effect. One counts only if all its readings have certificates which are confirmed, and are tied
to the same check when that is run again.
"""

import argparse
import contextlib
import io
import json
import pickle
import re
import shlex
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import (
    GradientBoostingRegressor,
    RandomForestClassifier,
    StackingClassifier,
    VotingClassifier,
)
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import KBinsDiscretizer, OneHotEncoder, PowerTransformer, StandardScaler

from verifair import cli
from verifair.evidence.audit.certifying import CertifiedProofs
from verifair.evidence.certificates import StoredProofs
from verifair.prove import statements
from verifair.solve.resources import open_resources

ROOT = Path(__file__).resolve().parents[1]
EXAMPLES = ["hire.py --secret gender --secret race", "premium.py --secret sex --largest"]
RICH, PROBABILITY = "--assume 'income > 800000'", "--outcome result.probability"
MEMBERS = [("a", LogisticRegression()), ("b", RandomForestClassifier(5, max_depth=3, random_state=0))]
# Each has the step for the numbers, the estimator, and the options under which it is proved.
PIPELINES = {
    "logistic": (StandardScaler(), LogisticRegression(), RICH),
    "logistic, tolerance": (StandardScaler(), LogisticRegression(), f"{PROBABILITY} --tolerance 0.3"),
    "logistic, crosses": (StandardScaler(), LogisticRegression(), f"{PROBABILITY} --crosses 0.2..0.8"),
    "ridge, largest": (StandardScaler(), Ridge(), "--largest"),
    "curves": (PowerTransformer(), LogisticRegression(), RICH),
    "bins": (KBinsDiscretizer(encode="onehot-dense"), LogisticRegression(), RICH),
    "network": (StandardScaler(), MLPClassifier((6,), solver="lbfgs", alpha=1, random_state=0), RICH),
    "forest": (
        "passthrough",
        RandomForestClassifier(5, max_depth=3, random_state=0),
        f"{PROBABILITY} --tolerance 0.5",
    ),
    "boosting, largest": (
        "passthrough",
        GradientBoostingRegressor(n_estimators=20, random_state=0),
        "--largest",
    ),
    "calibrated": (StandardScaler(), CalibratedClassifierCV(LogisticRegression(), cv=2), RICH),
    "calibrated, curves": (PowerTransformer(), CalibratedClassifierCV(LogisticRegression(), cv=2), RICH),
    "voting, tolerance": (
        StandardScaler(),
        VotingClassifier(MEMBERS, voting="soft"),
        f"{PROBABILITY} --tolerance 0.3",
    ),
    "stacking": (StandardScaler(), StackingClassifier(MEMBERS, cv=2), RICH),
}


def pipeline_files(step, estimator):
    """Return a pipeline that is fitted on made-up people, and their rows."""
    random, count = np.random.default_rng(0), 300
    rows = pd.DataFrame({"sex": random.choice(["F", "M"], count), "town": random.choice([*"ABC"], count)})
    rows = rows.assign(income=random.uniform(1e5, 9e5, count), age=random.integers(18, 80, count))
    labels = rows.income / 1e5 + random.normal(0, 1, count) + 0.3 * (rows.sex == "M") > 5
    steps = make_column_transformer((OneHotEncoder(), ["sex", "town"]), (step, ["income", "age"]))
    model = make_pipeline(steps, estimator).fit(rows, labels.astype(int))
    return {"model.pkl": pickle.dumps(model), "rows.csv": rows.to_csv(index=False)}


def commands():
    """Yield the title, the files and the arguments of each check that should be proved."""
    for path in sorted((ROOT / "tests/cases").glob("*.txt")):
        for case in re.split(r"^=== ", path.read_text("utf-8"), flags=re.M)[1:]:
            title, _, body = case.partition("\n")
            head, *runs = re.split(r"^\$ ", body, flags=re.M)
            files = dict(file.split("\n", 1) for file in re.split(r"^--- ", head, flags=re.M)[1:])
            for line, ending, *_ in (run.strip().split("\n") for run in runs):
                if line.startswith("check") and (ending.startswith("proved") or "--largest" in line):
                    yield f"{path.stem}: {title}", files, shlex.split(line)
    for line in EXAMPLES:
        target, *options = shlex.split(line)
        yield f"examples: {target}", {}, ["check", str(ROOT / "examples" / target), *options]
    for title, (step, estimator, options) in PIPELINES.items():
        arguments = shlex.split(f"check model.pkl --trust --data rows.csv --secret sex {options}")
        yield f"pipelines: {title}", pipeline_files(step, estimator), arguments


def proved_readings(arguments):
    with statements.recording() as readings, contextlib.redirect_stdout(io.StringIO()) as out:
        cli.run([*arguments, "--format", "json"])
    return json.loads(out.getvalue()), readings


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="Run only the cases whose title holds this text.")
    parser.add_argument(
        "--timeout", type=float, default=30, help="Seconds for the certificates of one proof."
    )
    options = parser.parse_args()
    counts, sizes = defaultdict(Counter), []
    for title, files, arguments in commands():
        if options.only not in title:
            continue
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            for name, text in files.items():
                Path(name).parent.mkdir(parents=True, exist_ok=True)
                Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
            report, readings = proved_readings(arguments)
            is_proved = report.get("verdict") == "proved"
            if not is_proved and (report.get("largest_effect") or {}).get("upper") is None:
                continue
            certified, again = CertifiedProofs(), proved_readings(arguments)[1]
            with open_resources(options.timeout, 0) as resources:
                certified.add(resources, report["secrets"], readings, is_proved)
            with open_resources(options.timeout, 0) as resources:
                evidence = vars(certified) | {"results": [report | {"part": "check"}]}
                stored = StoredProofs(evidence, resources.deadline)
                stored.match_to_target(resources, {tuple(report["secrets"]): again})
        source = "pipelines" if title.startswith("pipelines") else "programs"
        count = counts[f"{source}, {report['method'].split(';')[0] if is_proved else 'largest effect'}"]
        count.update(proofs=1, certified=int(not stored.missing()))
        count["constant"] += "constant-outcome" in report["codes"]["warnings"]
        sizes.append(len(json.dumps(certified.certificates)))
        for sentence in stored.missing():
            print(f"{title}: `{shlex.join(arguments)}`, by {report['method']}: {sentence}", flush=True)
    print("| Found by | Proofs | Certified | With a constant outcome |\n|---|---|---|---|")
    for method, count in [*sorted(counts.items()), ("all", sum(counts.values(), Counter()))]:
        print(f"| {method} | {count['proofs']} | {count['certified']} | {count['constant']} |")
    print(f"Bytes for one proof: median {sorted(sizes)[len(sizes) // 2]:,}, largest {max(sizes):,}")


if __name__ == "__main__":
    main()
