"""Pipelines of each preprocessing step with each of a few estimators."""

import functools

import category_encoders as encoders
import numpy as np
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline as resampled
from imblearn.under_sampling import RandomUnderSampler
from sklearn import decomposition, linear_model, tree
from sklearn import feature_selection as select
from sklearn import preprocessing as pre
from sklearn.compose import make_column_transformer
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer, KNNImputer, SimpleImputer
from sklearn.pipeline import FeatureUnion, make_pipeline

from trained import NUMBERS, TEXTS, fit, lightgbm, network, xgboost


def on(columns, *steps):
    return make_column_transformer((make_pipeline(*steps), columns), remainder="passthrough")


def both(texts, *numbers, **options):
    return make_column_transformer((texts, TEXTS), (make_pipeline(*numbers), NUMBERS), **options)


def bins(count=4, **options):
    return pre.KBinsDiscretizer(count, strategy="uniform", **options)


LOG = pre.FunctionTransformer(np.log1p, feature_names_out="one-to-one")
DENSE = pre.OneHotEncoder(sparse_output=False)
_CHEAP = linear_model.RidgeClassifier()
# Each with the kind of table that it takes.
STEPS = {
    "target": ("gaps", both(pre.TargetEncoder(), SimpleImputer())),
    "woe": ("gaps", encoders.WOEEncoder(cols=TEXTS), SimpleImputer(), pre.StandardScaler()),
    "woe-codes": ("coded", encoders.WOEEncoder(cols=TEXTS, randomized=True, random_state=0)),
    "bins": ("coded", on(NUMBERS, pre.StandardScaler(), bins(encode="onehot-dense"))),
    "bins-sparse": ("gaps", both(pre.OneHotEncoder(), SimpleImputer(), bins(), sparse_threshold=1)),
    "bins-ordinal": ("coded", bins(encode="ordinal", dtype=np.float32), pre.MinMaxScaler()),
    "bins-encoded": ("coded", on(NUMBERS, bins(encode="ordinal"), pre.TargetEncoder())),
    "bins-of-a-log": ("coded", on(["age"], LOG, bins(encode="onehot-dense"))),
    "binarizer": ("coded", on(["debt"], pre.Binarizer(threshold=2))),
    "log": ("coded", on(["age", "sex"], LOG, pre.StandardScaler())),
    "log-of-a-code": (
        "text",
        make_column_transformer((pre.OrdinalEncoder(), TEXTS), ("passthrough", ["age"])),
        LOG,
    ),
    "root": ("coded", on(["age"], pre.FunctionTransformer(np.sqrt))),
    "power": ("gaps", both(pre.OneHotEncoder(), pre.PowerTransformer(), SimpleImputer(add_indicator=True))),
    "box-cox": ("coded", on(["age"], pre.PowerTransformer("box-cox"))),
    "quantiles": ("coded", pre.QuantileTransformer(n_quantiles=9)),
    "quantiles-sparse": (
        "gaps",
        both(
            pre.OneHotEncoder(),
            SimpleImputer(),
            pre.QuantileTransformer(n_quantiles=20, output_distribution="normal"),
            sparse_threshold=1,
        ),
    ),
    "clip": ("coded", pre.MinMaxScaler(clip=True)),
    "products": ("text", both(DENSE, pre.StandardScaler()), pre.PolynomialFeatures(interaction_only=True)),
    "squares": ("coded", on(NUMBERS, pre.StandardScaler(), pre.PolynomialFeatures())),
    "splines": ("coded", on(["age"], pre.SplineTransformer(n_knots=3))),
    "components": ("coded", on(NUMBERS, decomposition.PCA())),
    "components-sparse": (
        "text",
        both(
            make_pipeline(pre.OneHotEncoder(), decomposition.TruncatedSVD(3, random_state=0)), "passthrough"
        ),
    ),
    "neighbors-regressed": ("gaps", both(DENSE, IterativeImputer(max_iter=2))),
    "neighbors": ("gaps", both(DENSE, KNNImputer())),
    "best": ("text", both(pre.OneHotEncoder(), "passthrough"), select.SelectKBest(k=6)),
    "from-model": ("coded", select.SelectFromModel(_CHEAP, threshold=0.05)),
    "eliminated": ("coded", select.RFE(_CHEAP, n_features_to_select=3), select.VarianceThreshold(0.1)),
    "union": (
        "coded",
        FeatureUnion(
            [
                ("scaled", pre.StandardScaler()),
                ("bins", bins(3)),
                ("none", "drop"),
                ("log", on(["age"], LOG)),
            ],
            transformer_weights={"scaled": 2.5},
        ),
    ),
    "frames": (
        "text",
        make_pipeline(
            both(DENSE, pre.PowerTransformer(), verbose_feature_names_out=False),
            on(["age"], bins(encode="ordinal")),
            select.VarianceThreshold(),
        ).set_output(transform="pandas"),
    ),
    "smote": (
        "text",
        both(DENSE, pre.StandardScaler()),
        SMOTE(random_state=0),
        RandomUnderSampler(random_state=0),
    ),
}
ESTIMATORS = {
    "tree": tree.DecisionTreeClassifier(max_depth=6, random_state=0),
    "xgboost": xgboost(),
    "lightgbm": lightgbm(),
    "logistic": linear_model.LogisticRegression(),
    "network": network(),
}
PIPELINES = [f"{step}:{estimator}" for step in STEPS for estimator in ESTIMATORS]


@functools.cache
def pipeline(name):
    step, estimator = name.split(":")
    kind, *steps = STEPS[step]
    join = resampled if step == "smote" else make_pipeline
    return fit(join(*steps, ESTIMATORS[estimator]), kind), kind
