"""The libraries and the files that this frontend reads."""

BOOSTERS = ("xgboost", "lightgbm")
LIBRARIES = ("sklearn", *BOOSTERS)
PICKLES = (".joblib", ".pkl", ".pickle", ".sav")
SUFFIXES = (".skops", ".json", ".ubj", ".txt", ".model", ".bst", ".lgb", *PICKLES)
