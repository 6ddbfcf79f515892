"""Logistic regression after multiple imputation in the clear, by statsmodels' chained equations."""

import json
import sys

import numpy as np
import pandas as pd
import statsmodels.api as sm
from statsmodels.imputation import mice

path, copies = sys.argv[1:]
np.random.seed(0)  # statsmodels draws from numpy's global generator
frame = pd.read_csv(path)
formula = f"y ~ {' + '.join(frame.columns.drop('y'))}"
imputing = mice.MICE(formula, sm.Logit, mice.MICEData(frame), fit_kwds={"disp": 0})
fit = imputing.fit(n_imputations=int(copies))
print(json.dumps([fit.params.tolist(), fit.bse.tolist()]))
