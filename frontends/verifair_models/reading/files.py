"""Loads a model from a file, running code from it only with the user's trust."""

import bz2
import gzip
import io
import json
import lzma
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from verifair.files.hashes import noted
from verifair.runtime.errors import VerifairError, first_line, require_extra
from verifair.runtime.host import muted
from verifair.runtime.notes import Assumption
from verifair_models import damage
from verifair_models.libraries.sklearn.skops_files import from_skops
from verifair_models.libraries.sklearn.versions import load_with_version_check
from verifair_models.libraries.xgboost.ubjson import decoded
from verifair_models.names import BOOSTERS, PICKLES

MAX_BYTES = 1024**3
# By the first bytes of what joblib compresses.
_UNPACKERS: dict[bytes, Callable[[bytes], bytes]] = {
    b"\x78": zlib.decompress,
    b"\x1f\x8b": gzip.decompress,
    b"BZh": bz2.decompress,
    b"\xfd7zXZ": lzma.decompress,
}


class Loaded(NamedTuple):
    estimator: Any
    assumptions: list[Assumption]
    is_xgboost_file: bool = False  # such a file leaves out the estimator's `missing`


def load_model(path: str, trust: bool) -> Loaded:
    try:
        if Path(path).stat().st_size > MAX_BYTES:
            raise VerifairError("too-large", f"{path} is over {MAX_BYTES >> 30} GB")
        content = noted("model", path, Path(path).read_bytes())
    except OSError as error:
        code: Any = "target-not-found" if isinstance(error, FileNotFoundError) else "unreadable-file"
        raise VerifairError(code, f"cannot read {path}: {error.strerror}") from None
    try:
        with muted():
            loaded = _loaded(path, content, trust)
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
    model = loaded.estimator
    with damage.reported(path):
        damage.check_estimators(model)
        has_predict = callable(getattr(model, "predict", None))
    if isinstance(model, type) or not has_predict:
        raise VerifairError("bad-model", f"{path} holds a `{type(model).__name__}`, which has no `predict`")
    return loaded


def _loaded(path: str, content: bytes, trust: bool) -> Loaded:
    if content.startswith(b"PK\x03\x04"):
        return Loaded(*load_with_version_check(path, lambda: from_skops(path, content, trust)))
    if content.startswith(b"{L"):  # UBJSON
        with damage.reported(path):
            damage.xgboost.check_document(decoded(content))
        return _from_xgboost(content)
    if content.startswith(b"\x80") or path.lower().endswith(PICKLES):
        return _from_pickle(path, content, trust)
    text = content.decode(json.detect_encoding(content), "replace").replace("\r\n", "\n").lstrip()
    if text.startswith("{") and '"learner"' in text:
        with damage.reported(path):
            damage.xgboost.check_document(json.loads(text))
        return _from_xgboost(text.encode())
    if text.startswith("tree\n"):
        return _from_lightgbm(path, text)
    hint = "save it with `skops.io.dump`, or with `save_model` of XGBoost (.json, .ubj) or LightGBM (.txt)"
    raise VerifairError("bad-model", f"cannot read {path}: it is in none of the formats for models", hint)


def _from_pickle(path: str, content: bytes, trust: bool) -> Loaded:
    if not trust:
        message = f"{path} is a pickle, and loading one can run any code; add --trust if you trust its source"
        hint = "or save the model with skops, or in its library's own format"
        raise VerifairError("untrusted-file", message, hint)
    import joblib

    with damage.reported(path):
        unpack = next((_UNPACKERS[start] for start in _UNPACKERS if content.startswith(start)), bytes)
        damage.check_embedded_boosters(unpack(content))
    return Loaded(*load_with_version_check(path, lambda: joblib.load(io.BytesIO(content))))


def _from_xgboost(content: bytes) -> Loaded:
    """Load it as whatever saved it: an estimator keeps to the best iteration, and a bare booster does not."""
    xgboost = require_extra("xgboost", "xgboost", "reading an XGBoost model")
    model = xgboost.Booster(model_file=bytearray(content))
    if (saved_by := model.attr("scikit_learn")) is not None:
        kinds = {"classifier": xgboost.XGBClassifier, "ranker": xgboost.XGBRanker}
        model = next((kinds[kind] for kind in kinds if kind in saved_by.lower()), xgboost.XGBRegressor)()
        model.load_model(bytearray(content))
    return Loaded(model, [], is_xgboost_file=True)


def _from_lightgbm(path: str, text: str) -> Loaded:
    lightgbm = require_extra("lightgbm", "lightgbm", "reading a LightGBM model")
    # The sizes only let LightGBM parse in threads, and they no longer hold once line ends have changed.
    text = "\n".join(line for line in text.split("\n") if not line.startswith("tree_sizes="))
    with damage.reported(path):
        damage.lightgbm.check_text(text)
    return Loaded(lightgbm.Booster(model_str=text), [])
