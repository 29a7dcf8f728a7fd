"""A table of customers of a few clear kinds, for the tests of segments over time."""

import numpy as np
import pandas as pd

# Months as a customer, and monthly spend.
KINDS = np.array([[10.0, 20], [10, 80], [60, 20], [60, 80], [35, 50], [150, 200]])


def customers(sizes=(150, 120, 90, 60, 30), seed=0) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    kinds = np.repeat(range(len(sizes)), sizes)
    months, spend = (KINDS[kinds] + rng.normal(0, 2, (len(kinds), 2))).round(1).T
    ids = [f"C{number:05}" for number in range(len(kinds))]
    return pd.DataFrame({"customer_id": ids, "months": months, "spend": spend})


def with_outcomes(frame: pd.DataFrame) -> pd.DataFrame:
    rng = np.random.default_rng(5)
    churn = np.where(rng.random(len(frame)) < frame["spend"] / 150, "yes", "no")
    margin = (frame["spend"] * rng.random(len(frame))).round(2)
    return frame.assign(churn=churn, margin=margin, share=rng.integers(1, 9, len(frame)))
