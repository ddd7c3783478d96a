"""ONNX graphs that are converted from fitted models, with their outputs in onnxruntime."""

import warnings

import numpy as np
import onnxruntime
from skl2onnx import to_onnx
from sklearn import ensemble, linear_model, neural_network, preprocessing, svm, tree
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline

from trained import encoded, network, people, targets

FEW = {"n_estimators": 6, "max_depth": 3, "random_state": 0}
FILLED = make_pipeline(SimpleImputer(), preprocessing.RobustScaler())
# Each with its kind of table, its task, and the type of its numbers. A matrix is one input for all columns.
MODELS = {
    "tree": (tree.DecisionTreeClassifier(max_depth=7, random_state=0), "matrix", "words", np.float32),
    "forest": (encoded(ensemble.RandomForestClassifier(**FEW), scaler=FILLED), "text", "three", np.float32),
    "forest-three": (
        encoded(ensemble.RandomForestClassifier(**FEW), scaler="passthrough"),
        "coded",
        "three",
        np.int64,
    ),
    "boosting": (
        encoded(
            ensemble.GradientBoostingClassifier(**FEW),
            preprocessing.OrdinalEncoder(),
            preprocessing.MinMaxScaler(),
        ),
        "text",
        "binary",
        np.float32,
    ),
    "boosting-three": (ensemble.GradientBoostingClassifier(**FEW), "matrix", "three", np.float32),
    "forest-amount": (ensemble.RandomForestRegressor(**FEW), "matrix", "amount", np.float32),
    "logistic": (
        encoded(linear_model.LogisticRegression(), preprocessing.OneHotEncoder(drop="first")),
        "text",
        "words",
        np.float32,
    ),
    "logistic-three": (encoded(linear_model.LogisticRegression()), "coded", "three", np.int64),
    "doubles": (
        make_pipeline(preprocessing.StandardScaler(), linear_model.LogisticRegression()),
        "matrix",
        "binary",
        np.float64,
    ),
    "svc": (svm.LinearSVC(), "matrix", "binary", np.float32),
    "ridge": (linear_model.Ridge(), "matrix", "amount", np.float32),
    "poisson": (linear_model.PoissonRegressor(alpha=0.01), "matrix", "amount", np.float32),
    "mlp": (encoded(network()), "text", "binary", np.float32),
    "mlp-three": (make_pipeline(preprocessing.StandardScaler(), network()), "matrix", "three", np.float32),
    "mlp-amount": (
        make_pipeline(preprocessing.StandardScaler(), network(neural_network.MLPRegressor)),
        "matrix",
        "amount",
        np.float32,
    ),
}


def converted(estimator, kind, task, dtype):
    """Return a graph, and a function that gives its outputs for a frame."""
    rows, merit = people("coded" if kind == "matrix" else kind)

    def typed(frame):
        if kind == "matrix":
            return frame[list(rows)].to_numpy(dtype)
        return frame.astype({name: dtype if rows[name].dtype.kind == "i" else object for name in rows})

    with warnings.catch_warnings(action="ignore"):
        options = {"zipmap": False} if dtype is np.float64 else None  # a map cannot hold doubles
        graph = to_onnx(
            estimator.fit(typed(rows), targets(merit, task)),
            typed(rows)[:1],
            options=options,
            target_opset=17,
        )
    session = onnxruntime.InferenceSession(graph.SerializeToString())

    def outputs(frame):
        table = typed(frame)
        return session.run(
            None, {"X": table} if kind == "matrix" else {n: table[[n]].to_numpy() for n in rows}
        )

    return graph, outputs
