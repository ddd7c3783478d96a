"""A classifier of scikit-learn's handwritten digits. Run as a script, it also saves them as `digits.npz`.

python digits.py
verifair images train digits.py:classifier digits.npz --trust --classes 3 --classes 8 --weight 20
verifair images show digits.py:classifier digits.npz --trust
"""

import numpy as np
import torch
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression

DIGITS = load_digits()
IMAGES, LABELS, TRAINED = DIGITS.images / 16, DIGITS.target, 1300


def classifier() -> torch.nn.Module:
    fitted = LogisticRegression(max_iter=500).fit(IMAGES[:TRAINED].reshape(TRAINED, 64), LABELS[:TRAINED])
    layer = torch.nn.Linear(64, 10)
    layer.load_state_dict({"weight": torch.tensor(fitted.coef_), "bias": torch.tensor(fitted.intercept_)})
    return torch.nn.Sequential(torch.nn.Flatten(), layer)


if __name__ == "__main__":
    np.savez(
        "digits.npz",
        train_images=IMAGES[:TRAINED],
        train_labels=LABELS[:TRAINED],
        test_images=IMAGES[TRAINED:],
        test_labels=LABELS[TRAINED:],
    )
