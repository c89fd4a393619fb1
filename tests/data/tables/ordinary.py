"""Generated tables with the columns and the habits of three well-known files."""

import numpy as np
import pandas as pd


def titanic(count=891):
    rng = np.random.default_rng(0)
    sex, pclass = rng.choice(["male", "female"], count), rng.choice([1, 2, 3, 3], count)
    tickets = rng.integers(0, 1500, count)
    cabins = [f"{'ABCDE'[n % 5]}{n}" if n < 200 else None for n in rng.integers(0, 900, count)]
    return pd.DataFrame(
        {
            "PassengerId": np.arange(1, count + 1),
            "Survived": (rng.random(count) < np.where(sex == "male", 0.19, 0.74)).astype(int),
            "Pclass": pclass,
            "Name": [f'Family{n}, Mr. "Kid" Given{n}' for n in range(count)],
            "Sex": sex,
            "Age": np.where(rng.random(count) < 0.2, np.nan, rng.integers(1, 160, count) / 2),
            "SibSp": rng.choice([0] * 30 + [1] * 10 + [2, 3, 4, 5, 8], count),
            "Ticket": [f"PC {n}" if n % 4 == 0 else str(340_000 + 7 * n) for n in tickets],
            "Fare": (rng.lognormal(4.5, 0.6, count) / pclass**2).round(4),
            "Cabin": cabins,
            "Embarked": rng.choice(["S"] * 40 + ["C"] * 10 + ["Q"] * 5 + [None], count),
        }
    )


def adult(count=2000):
    rng = np.random.default_rng(1)
    years, gain = rng.integers(1, 17, count), rng.choice([0] * 180 + [99_999], count)
    gain = np.where(rng.random(count) < 0.08, rng.integers(114, 41_310, count), gain)
    return pd.DataFrame(
        {
            "age": rng.integers(17, 91, count),
            "workclass": rng.choice(["Private"] * 5 + ["State-gov", "Self-emp-inc", "?"], count),
            "fnlwgt": rng.integers(12_285, 1_484_705, count),
            "education": [f"{n}th" if n < 9 else f"Degree-{'ABCDEFGH'[n - 9]}" for n in years],
            "education-num": years,
            "capital-gain": gain,
            "hours-per-week": rng.choice([40] * 100 + list(range(1, 100)), count),
            "native-country": [f"Land-{chr(64 + min(n, 26))}" for n in rng.zipf(2, count)],
            "income": np.where(rng.random(count) < years / 32 + (gain > 7000), ">50K", "<=50K"),
        }
    )


def telco(count=1500):
    rng = np.random.default_rng(2)
    tenure, monthly = rng.integers(0, 73, count), rng.uniform(18, 119, count).round(2)
    return pd.DataFrame(
        {
            "customerID": [f"{n:04}-VHVEG" for n in rng.permutation(9999)[:count]],
            "SeniorCitizen": rng.integers(0, 2, count),
            "tenure": tenure,
            "MultipleLines": rng.choice(["Yes", "No", "No phone service"], count),
            "MonthlyCharges": monthly,
            "TotalCharges": [f"{total:.2f}" if total else " " for total in tenure * monthly],
            "Churn": np.where(rng.random(count) < 0.5 - tenure / 160, "Yes", "No"),
        }
    )
