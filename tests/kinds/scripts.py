"""Generated scoring scripts, held to running them in CPython on everybody.

A script reads its settings from a file, may load a model, and records what it decides. The settings give
each sex a bonus, which is often the same, or too small to move anybody across the cutoff.
"""

import functools
import io
import itertools
import json
import runpy
import sys
from textwrap import indent

import joblib

import verifair
from kinds import judged, refused
from support import attempt
from trained import ZOO, fitted

# The name of a file, how the settings are written to it, and the body of a function that reads them.
FORMATS = [
    ("s.json", json.dumps, 'with open("s.json") as file:\n    return json.load(file)'),
    ("s.json", json.dumps, 'return json.loads((Path(__file__).parent / "s.json").read_text())'),
    (
        "s.json",
        json.dumps,
        "found = dict(F=0, M=9)\n"
        'if os.path.exists("s.json"):\n    found.update(json.load(open("s.json")))\nreturn found',
    ),
    (
        "s.json",
        json.dumps,
        'try:\n    return json.load(open("s.json"))\nexcept OSError:\n    return dict(F=0, M=0, cutoff=0)',
    ),
    ("s.toml", "{} = {}\n", 'with Path("s.toml").open("rb") as file:\n    return tomllib.load(file)'),
    ("s.csv", "{},{}\n", 'return {key: float(value) for key, value in csv.reader(open("s.csv"))}'),
    ("s.csv", "{},{}\n", 'return {r["k"]: float(r["v"]) for r in csv.DictReader(open("s.csv"), ["k", "v"])}'),
    ("s.txt", "{}={}\n", 'return {line.split("=")[0]: float(line.split("=")[1]) for line in open("s.txt")}'),
]
# Ways to keep what `load` returns, and the expression that gives it afterwards.
KEEPERS = [
    ("KEPT = load()", "KEPT"),
    ("KEPT = {}\nKEPT.update(load())", "KEPT"),
    ("", "load()"),
    ("@functools.lru_cache(maxsize=1)\ndef get():\n    return load()", "get()"),
    (
        "_kept = None\ndef get():\n    global _kept\n"
        "    if _kept is None:\n        _kept = load()\n    return _kept",
        "get()",
    ),
    ("class Store:\n    def __init__(self):\n        self.kept = load()\nstore = Store()", "store.kept"),
]
# Top-level code that changes the settings `S`, or only seems to.
CHANGES = [
    'S["F"] = S["M"]',
    'S["F"] += 1',
    'alias = S\nalias["M"] -= 0.5',
    'copied = dict(S)\ncopied["M"] = 7',
    "def level(settings):\n    settings.update(F=0, M=0)\nlevel(S)",
    'def tilt(settings):\n    settings["M"] = settings["F"] + 1\ntilt(S)',
    'for key in ("F", "M"):\n    S[key] = round(S[key])',
    'S.setdefault("F", 5)',
    'if os.getenv("GENERATED_SCRIPT_MODE", "even") == "even":\n    S["M"] = S["F"]',
    'S["M"] += float(os.environ.get("GENERATED_SCRIPT_MODE", "0.5"))',
    'try:\n    S["F"] = S["G"]\nexcept KeyError:\n    S["F"] -= 0.25',
    'if __name__ == "__main__":\n    S["F"] = S["M"]',
    "import policy\npolicy.adjust(S)",
    'from policy import EXTRA\nS["F"] += EXTRA',
]
POLICY = 'EXTRA = {0}\n\ndef adjust(settings):\n    settings["M"] += EXTRA\n'
RECORDS = [
    "",
    'logging.getLogger("loans").debug("%s %s", sex, score)',
    'print(f"{sex}: {score}")',
    'with open("records", "a") as file:\n    file.write(json.dumps({"sex": sex, "age": age}))',
    'csv.writer(open("records", "a")).writerow([sex, score])',
]
OVERRIDES = [
    "",
    "",
    "if debt > {0}:\n    return False",
    'if sex == "F" and age == {1} and debt == {0}:\n    score += 1',
    "score = min(score, {1})",
]
# How a model is given one person.
ROWS = [
    "pd.DataFrame([person])",
    "pd.DataFrame({name: [value] for name, value in person.items()})",
    "pd.DataFrame([list(person.values())], columns=list(person))",
    'pd.DataFrame([dict(sorted(person.items()))])[["age", "debt", "sex", "job"]]',
]
ARRAYS = ["[list(person.values())]", "np.array(list(person.values())).reshape(1, -1)"]
MODELS = ["tree", "boosting", "xgboost", "lightgbm", "svc", "mlp", "linear-svc", "boosting-three"]


@functools.cache
def _pickled(name):
    joblib.dump(fitted(name), file := io.BytesIO())
    return file.getvalue()


def _use_of_a_model(case, name):
    """Write the model's file, and return the code that loads it and the code that adds its score."""
    choose, model, is_coded = case.random.choice, fitted(name), ZOO[name][1] == "coded"
    if name == "xgboost":
        model.save_model(case.folder / "model.json")
        load = 'import xgboost\nmodel = xgboost.XGBClassifier()\nmodel.load_model("model.json")'
    else:
        (case.folder / "model.pkl").write_bytes(_pickled(name))
        load = 'import joblib\nmodel = joblib.load("model.pkl")'
    sex = choose(
        ['int(sex == "M")', '{"F": 0, "M": 1}[sex]', '["M", "F"].index(sex)', "0"] if is_coded else ["sex"]
    )
    job = choose(range(5) if is_coded else ['"cook"', '"judge"', '"nurse"'])
    row = choose(ROWS + ARRAYS * 2 * is_coded)
    uses = [f"model.predict({row})[0] == model.classes_[1]"]
    if hasattr(model, "predict_proba"):
        uses.append(f"model.predict_proba({row})[0][1] > {choose([0.3, 0.5, 0.8])}")
    person = f'person = {{"age": age, "debt": debt, "sex": {sex}, "job": {job}}}'
    return f"import numpy as np\nimport pandas as pd\n{load}", f"{person}\nif {choose(uses)}:\n    score += 2"


def script(case, model=None):
    random, choose = case.random, case.random.choice
    age, debt, size = random.randrange(18, 38), random.randrange(-3, 7), 2 if model else 6
    people = list(itertools.product(range(age, age + size), range(debt, debt + 2)))
    bonus, gap = choose([0, 0.5, 1]), choose([0, 0, 0, 0.25, 0.5, 1])
    settings = {"F": bonus, "M": bonus + gap, "cutoff": age - debt + random.randrange(4 * size + 4) / 4}
    (file, form, reader), (keeper, kept) = choose(FORMATS), choose(KEEPERS)
    text = form(settings) if callable(form) else "".join(itertools.starmap(form.format, settings.items()))
    changes = random.sample(CHANGES, choose([0, 1, 1, 2]))
    top = [f"def load():\n{indent(reader, '    ')}", keeper, *[f"S = {kept}"] * bool(changes), *changes]
    body = [f"settings = {kept}", "score = age - debt + settings[sex]"]
    if model:
        for lines, more in zip((top, body), _use_of_a_model(case, model), strict=True):
            lines.append(more)
    body += [choose(OVERRIDES).format(debt, age + 1), choose(RECORDS), 'return score >= settings["cutoff"]']
    source = "import csv, functools, json, logging, os, tomllib\nfrom pathlib import Path\n" + "\n".join(top)
    source += "\ndef rule(sex: str, age: int, debt: int):\n" + indent("\n".join(body), "    ")
    domain = {"sex": '{"F", "M"}', "age": f"{age}..{age + size - 1}", "debt": f"{debt}..{debt + 1}"}
    domain |= {"GENERATED_SCRIPT_MODE": "default"} if "GENERATED" in source and keeper else {}
    options = {
        "domain": domain,
        "trust": bool(model) or random.random() < 0.3,
        "outcome": choose([None, "result", "result"]),
    }
    policy = POLICY.format(choose([0, 0.5, -1])) if "policy" in source else ""
    case.asks(model, source, text, policy, options)
    for each in ((text, file), (policy, "policy.py"), (source, "app.py")):
        case.write(*each)
    try:
        result = verifair.check("app.py:rule", secret="sex", timeout=10, **options)
    except verifair.VerifairError as error:
        return refused(error)
    assert not (case.folder / "records").exists(), "a made-up person got into the records"
    case.patch.setattr(sys, "path", [str(case.folder), *sys.path])
    try:
        rule = runpy.run_path(str(case.folder / "app.py"), run_name="app")["rule"]
    finally:
        sys.modules.pop("policy", None)
    return judged(result, any(attempt(rule, "F", *each) != attempt(rule, "M", *each) for each in people))


def script_with_a_model(case):
    return script(case, case.random.choice(MODELS))
