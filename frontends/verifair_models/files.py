"""Loads a model from a file, running code from it only with the user's trust."""

import io
import json
from pathlib import Path
from typing import Any

from verifair.errors import VerifairError, first_line, require_extra
from verifair.files import noted
from verifair.host import ignored_warnings
from verifair_models.names import BOOSTERS, PICKLES

MAX_BYTES = 1024**3
# What skops leaves to its caller, among the parts of the models that are read. None calls what a file names.
_HARMLESS = frozenset(
    [
        *(
            "collections.OrderedDict",
            "numpy.dtype",
            "functools.partial",
            "sklearn.utils.validation.check_array",
        ),
        "sklearn.compose._column_transformer.make_column_selector",
        "sklearn.compose._column_transformer._RemainderColsList",
        "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
        "sklearn.neural_network._stochastic_optimizers.AdamOptimizer",
        "sklearn.neural_network._stochastic_optimizers.SGDOptimizer",
        "sklearn.tree._tree.Tree",
        *("xgboost.core.Booster", "xgboost.sklearn.XGBClassifier", "xgboost.sklearn.XGBRegressor"),
        *("xgboost.sklearn.XGBRFClassifier", "xgboost.sklearn.XGBRFRegressor"),
        *("lightgbm.basic.Booster", "lightgbm.sklearn.LGBMClassifier", "lightgbm.sklearn.LGBMRegressor"),
    ]
)


def load_model(path: str, trust: bool) -> Any:
    try:
        if Path(path).stat().st_size > MAX_BYTES:
            raise VerifairError("too-large", f"{path} is over {MAX_BYTES >> 30} GB")
        content = noted("model", path, Path(path).read_bytes())
    except OSError as error:
        code: Any = "target-not-found" if isinstance(error, FileNotFoundError) else "unreadable-file"
        raise VerifairError(code, f"cannot read {path}: {error.strerror}") from None
    try:
        with ignored_warnings():
            model = _loaded(path, content, trust)
    except VerifairError:
        raise
    except ModuleNotFoundError as error:
        library = str(error.name).partition(".")[0]
        hint = (
            f"pip install 'verifair[{library}]'"
            if library in BOOSTERS
            else "install it, or put it on PYTHONPATH"
        )
        raise VerifairError("missing-extra", f"{path} needs the module `{error.name}`", hint) from None
    except Exception as error:  # a damaged file can fail in any way
        hint = "save it again, with the library versions that are installed here"
        raise VerifairError("bad-model", f"cannot load {path}: {first_line(error)}", hint) from None
    if isinstance(model, type) or not callable(getattr(model, "predict", None)):
        raise VerifairError("bad-model", f"{path} holds a `{type(model).__name__}`, which has no `predict`")
    return model


def _loaded(path: str, content: bytes, trust: bool) -> Any:
    if content.startswith(b"PK\x03\x04"):
        return _from_skops(path, content, trust)
    if content.startswith((b"{L", b"{i")):  # UBJSON
        return _from_xgboost(content)
    if content.startswith(b"\x80") or path.lower().endswith(PICKLES):
        if not trust:
            message = (
                f"{path} is a pickle, and loading one can run any code; add --trust if you trust its source"
            )
            raise VerifairError(
                "untrusted-file", message, "or save the model with skops, or in its library's own format"
            )
        import joblib

        return joblib.load(io.BytesIO(content))
    text = content.decode(json.detect_encoding(content), "replace").replace("\r\n", "\n").lstrip()
    if text.startswith("{") and '"learner"' in text:
        return _from_xgboost(text.encode())
    if text.startswith("tree\n"):
        return _from_lightgbm(path, text)
    hint = "save it with `skops.io.dump`, or with `save_model` of XGBoost (.json, .ubj) or LightGBM (.txt)"
    raise VerifairError("bad-model", f"{path} is in no format for models that is read", hint)


def _from_skops(path: str, content: bytes, trust: bool) -> Any:
    skops = require_extra("skops.io", "skops", "reading a skops file")
    types = skops.get_untrusted_types(data=content)
    if not trust and (unknown := sorted(set(types) - _HARMLESS)):
        message = (
            f"{path} holds {', '.join(unknown[:5])}, which could run code;"
            " add --trust if you trust its source"
        )
        raise VerifairError("untrusted-file", message)
    return skops.loads(content, trusted=types)


def _from_xgboost(content: bytes) -> Any:
    """As whatever saved it: an estimator keeps to the best iteration, and a bare booster does not."""
    xgboost = require_extra("xgboost", "xgboost", "reading an XGBoost model")
    booster = xgboost.Booster(model_file=bytearray(content))
    if (saved_by := booster.attr("scikit_learn")) is None:
        return booster
    model = xgboost.XGBClassifier() if "classifier" in saved_by.lower() else xgboost.XGBRegressor()
    model.load_model(bytearray(content))
    return model


def _from_lightgbm(path: str, text: str) -> Any:
    lightgbm = require_extra("lightgbm", "lightgbm", "reading a LightGBM model")
    if "\nend of parameters" not in text:
        raise VerifairError("bad-model", f"{path} is cut short")
    # With `tree_sizes`, LightGBM parses in threads, where a damaged tree ends the whole process.
    lines = [line for line in text.split("\n") if not line.startswith("tree_sizes=")]
    return lightgbm.Booster(model_str="\n".join(lines))
