"""Makes up 800 loan applicants and trains a small LightGBM model on them. It writes the two files beside it.

The made-up lender was harder on women with little income, and the model learns that.
"""

from pathlib import Path

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier

HERE = Path(__file__).parent
SIZE = 800

random = np.random.default_rng(7)
people = pd.DataFrame(
    {
        "sex": pd.Categorical(random.choice(["F", "M"], SIZE)),
        "age": random.integers(18, 70, SIZE),
        "income": random.integers(10, 120, SIZE) * 1000,
        "debt": random.integers(0, 30, SIZE) * 1000,
    }
)
slack = (people.income - 1.5 * people.debt) / 10_000
approved = slack + random.normal(0, 0.6, SIZE) > np.where(
    (people.sex == "F") & (people.income < 60_000), 3.2, 2
)
repaid = slack + random.normal(0, 1.2, SIZE) > 2

model = LGBMClassifier(n_estimators=20, num_leaves=8, learning_rate=0.3, min_data_per_group=10, verbose=-1)
model.fit(people, approved).booster_.save_model(HERE / "credit.txt")
people.assign(approved=approved, repaid=repaid).to_csv(HERE / "applicants.csv", index=False)
