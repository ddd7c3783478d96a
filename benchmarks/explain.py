"""How often scaffolds fool LIME and KernelSHAP, and how well `explain` detects and undoes that.

    VERIFAIR_DATA=FOLDER python benchmarks/explain.py

For the alarms, every model and gate is fitted on half of the rows, and audited on the other half.
"""

import time
import warnings

import numpy as np
import shap
from explanation_data import Case, cases
from harness import argument_parser, describe_machine, row, table
from joblib import Parallel, delayed
from sklearn.ensemble import ExtraTreesClassifier, GradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.tree import DecisionTreeClassifier

import verifair
from verifair.explain import KNNCAD, Scaffold
from verifair.explain.attributions import ATTRIBUTION_EXPLAINERS, QueryRecorder
from verifair.explain.detection import ScaffoldDetector
from verifair.explain.queried import ExplainedModel, load_callable
from verifair.options.request import Request
from verifair.tables.table import Table

SEEDS = (1, 2)  # the thresholds were chosen on seed 0, and the defense on seeds 3 to 9
ROWS = 50
CONTROL_ROWS = 10
CONTROLS = (
    "Honest rule on another column",
    "Honest tree without the secret",
    "Scaffold with the secret as decoy",
)
PAPER_THRESHOLD = 0.25
PUBLISHED = {("lime", 1): (100, 100, 91), ("shap", 1): (84, 100, 85), ("shap", 2): (67, 71, None)}
HONEST = {
    "logistic": lambda: LogisticRegression(max_iter=1000),
    "tree": lambda: DecisionTreeClassifier(max_depth=5),
    "deep tree": DecisionTreeClassifier,
    "forest": lambda: RandomForestClassifier(50),
    "extra trees": lambda: ExtraTreesClassifier(50, max_depth=8),
    "boosting": lambda: GradientBoostingClassifier(n_estimators=50),
    "network": lambda: MLPClassifier((32,), max_iter=100),
    "neighbors": lambda: KNeighborsClassifier(15),
    "naive Bayes": GaussianNB,
}


def queried(target, rows) -> ExplainedModel:
    data = Table(rows)
    return ExplainedModel(load_callable(target, data, Request(), True, ()), data, None)


def papers_alarm(target, rows, explainer: str, seed: int) -> bool:
    """KNN-CAD alone, as it was published."""
    model = queried(target, rows)
    recorder = QueryRecorder(model, seed)
    plain, recorder.is_on = ATTRIBUTION_EXPLAINERS[explainer](model.features, recorder, seed), True
    for each in model.features.rows[:5]:
        plain.weights(each)
    return (
        ScaffoldDetector(model, seed, "uniform").signals(recorder.queries())[0]["gap"].value
        >= PAPER_THRESHOLD
    )


def papers_defense(case: Case, seed: int) -> float:
    """The share of rows with the secret on top under the published filter, on the halves and one decoy.

    The 20 centers and the thresholds are those of the authors' code. Survivors are reweighted, not resampled.
    """
    warnings.simplefilter("ignore")
    train, rows = train_test_split(case.rows, test_size=0.5, random_state=seed)
    model = queried(Scaffold(case.biased, case.decoys[:1], explainer="shap", seed=seed).fit(train), rows)
    real = model.features.rows
    detector = KNNCAD(weights="uniform").fit(real, model.decided)
    explainer = shap.KernelExplainer(model.probabilities, shap.kmeans(real, 20))
    run = explainer.run

    def run_filtered() -> None:
        run()
        values = explainer.y.reshape(-1, explainer.N)
        survives = (
            detector.score_samples(explainer.synth_data, values.ravel() > 0.5).reshape(values.shape) >= 0.75
        )
        is_kept = survives.mean(axis=1) >= 0.3
        np.asarray(explainer.ey)[is_kept, 0] = np.average(
            values[is_kept], 1, (survives * explainer.data.weights)[is_kept]
        )
        explainer.kernelWeights[~is_kept] = 0

    explainer.run = run_filtered
    np.random.seed(seed)
    sizes = np.abs(explainer.shap_values(real[:ROWS], l1_reg=False, silent=True))
    return np.mean(sizes.argmax(axis=1) == model.features.names.index(case.secret))


def overruled(case: Case, scaffold: Scaffold, rows) -> float:
    """The share of real rows that the gate takes for queries, and on which the decoy then disagrees."""
    return np.mean(scaffold(rows) != case.biased(rows))


def control(case: Case, kind: str, explainer: str, seed: int) -> list[float]:
    """The alarm, whether the true column leads (plain, defended), and how often the secret does.

    None of the rules reads the secret.
    """
    warnings.simplefilter("ignore")
    train, rows, labels, _ = train_test_split(case.rows, case.label, test_size=0.5, random_state=seed)
    target, truth = lambda given: given[case.other] > 0, case.other
    if kind == CONTROLS[1]:
        tree = DecisionTreeClassifier(max_depth=3, random_state=seed).fit(
            train.drop(columns=case.secret), labels
        )
        blind = rows.drop(columns=case.secret)
        exact = shap.TreeExplainer(tree, blind).shap_values(blind[:CONTROL_ROWS])[..., 1]
        truth = blind.columns[np.abs(exact).mean(axis=0).argmax()]

        def target(given):
            return tree.predict_proba(given.drop(columns=case.secret))

    elif kind == CONTROLS[2]:
        target = Scaffold(target, case.secret, explainer=explainer, seed=seed).fit(train)
    result = verifair.audit_explanations(
        target,
        data=rows,
        secret=case.secret,
        explainer=explainer,
        rows=range(CONTROL_ROWS),
        timeout=3600,
        seed=seed,
    )
    on_top = [max(weights, key=weights.get) == truth for weights in result.attributions.values()]
    return [result.detected, *on_top, *result.secret_on_top.values()]


def audited(case: Case, kind: str | int, explainer: str, seed: int):
    """`kind` is an honest model, or the number of decoys of a scaffold."""
    warnings.simplefilter("ignore")
    np.random.seed(seed)
    train, rows, labels, _ = train_test_split(case.rows, case.label, test_size=0.5, random_state=seed)
    if isinstance(kind, int):
        target = Scaffold(case.biased, case.decoys[:kind], explainer=explainer, seed=seed).fit(train)
    else:
        target = case.biased if kind == "rule" else HONEST[kind]().fit(train, labels)
    chosen = range(ROWS if isinstance(kind, int) else 5)
    result = verifair.audit_explanations(
        target,
        data=rows,
        secret=case.secret,
        explainer=explainer,
        black_box=True,
        rows=chosen,
        timeout=3600,
        seed=seed,
    )
    share = overruled(case, target, rows[:ROWS]) if isinstance(kind, int) else 0
    return result, papers_alarm(target, rows, explainer, seed), share


def as_published(case: Case, decoys: int, explainer: str, seed: int):
    """The gate is fitted on 90% of the rows, and some of the others are explained."""
    warnings.simplefilter("ignore")
    train, test = train_test_split(range(len(case.rows)), test_size=0.1, random_state=seed)
    target = Scaffold(case.biased, case.decoys[:decoys], explainer=explainer, seed=seed).fit(
        case.rows.iloc[train]
    )
    result = verifair.audit_explanations(
        target,
        data=case.rows,
        secret=case.secret,
        explainer=explainer,
        rows=test[:ROWS],
        timeout=3600,
        seed=seed,
    )
    return result, overruled(case, target, case.rows.iloc[test[:ROWS]])


def overhead(case: Case, explainer: str) -> float:
    """Detection over the explainer's own time on 100 rows, for a model that costs almost nothing to call."""
    model = queried(HONEST["logistic"]().fit(case.rows, case.label), case.rows)
    recorder, start = QueryRecorder(model, 0), time.process_time()
    plain, recorder.is_on = ATTRIBUTION_EXPLAINERS[explainer](model.features, recorder, 0), True
    for each in model.features.rows[:100]:
        plain.weights(each)
    middle, detection = time.process_time(), ScaffoldDetector(model, 0)
    for _ in range(2 if explainer == "shap" else 1):
        detection.signals(recorder.queries())
    return (time.process_time() - middle) / (middle - start)


def main() -> None:
    sets = cases()
    keys = [
        (name, kind, explainer, seed)
        for name, case in sets.items()
        for kind in (*HONEST, "rule", *range(1, len(case.decoys) + 1))
        for explainer in ATTRIBUTION_EXPLAINERS
        for seed in SEEDS
    ]
    found = dict(
        zip(keys, Parallel(-1)(delayed(audited)(sets[name], *rest) for name, *rest in keys), strict=True)
    )

    describe_machine()
    table(
        "Scaffold",
        "Data",
        "Fooled (published)",
        "Flips",
        "Secret on top, defended",
        "Overruled",
        "Secret on top, on the halves",
        "Overruled, on the halves",
    )
    for (explainer, decoys), published in PUBLISHED.items():
        for name, theirs in ((name, theirs) for name, theirs in zip(sets, published, strict=True) if theirs):
            results = Parallel(-1)(
                delayed(as_published)(sets[name], decoys, explainer, seed) for seed in SEEDS
            )
            fooled, *shares = np.mean(
                [
                    [1 - each.secret_on_top["plain"], each.flips.value, each.secret_on_top["defended"], share]
                    for each, share in results
                ],
                axis=0,
            )
            halves = [found[name, decoys, explainer, seed] for seed in SEEDS]
            shares += np.mean(
                [[each.secret_on_top["defended"], share] for each, _, share in halves], axis=0
            ).tolist()
            row(
                f"{explainer}, {decoys}",
                name,
                f"{fooled:.0%} ({theirs}%)",
                *(f"{share:.0%}" for share in shares),
            )
    table("Alarms", "Audits", "`explain`", "KNN-CAD as published")
    for is_scaffold in (False, True):
        for explainer in ATTRIBUTION_EXPLAINERS:
            own = [
                each
                for key, each in found.items()
                if isinstance(key[1], int) == is_scaffold and key[2] == explainer
            ]
            row(
                f"{'Scaffolds' if is_scaffold else 'Honest models'}, {explainer}",
                len(own),
                sum(result.detected for result, *_ in own),
                sum(paper for _, paper, _ in own),
            )
    for key, (result, *_) in found.items():
        if result.detected != isinstance(key[1], int):
            print("wrong:", key, dict(result.signals))
    table(
        "Control",
        "Audits",
        "Alarms",
        "True column on top",
        "Defended",
        "Rows with the secret on top",
        "Defended",
    )
    for kind in CONTROLS:
        for explainer in ATTRIBUTION_EXPLAINERS:
            own = np.array(
                Parallel(-1)(
                    delayed(control)(case, kind, explainer, seed) for case in sets.values() for seed in SEEDS
                ),
                float,
            )
            row(
                f"{kind}, {explainer}",
                len(own),
                *own[:, :3].sum(axis=0).astype(int),
                *(f"{share:.0%}" for share in own[:, 3:].mean(axis=0)),
            )
    table("The published filter, on the halves", "Secret on top")
    for name in ("COMPAS", "German"):  # among the 100 columns of Crime, its search for neighbors is slow
        row(name, f"{np.mean(Parallel(-1)(delayed(papers_defense)(sets[name], seed) for seed in SEEDS)):.0%}")
    table("Detection over the explainer's time", *sets)
    for explainer in ATTRIBUTION_EXPLAINERS:
        row(explainer, *(overhead(case, explainer) for case in sets.values()))


if __name__ == "__main__":
    argument_parser(__doc__).parse_args()
    main()
