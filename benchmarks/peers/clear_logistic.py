"""Logistic regression on a file of numbers, in the clear, as a pandas user would fit it."""

import json
import sys

import pandas as pd
import statsmodels.api as sm

frame = pd.read_csv(sys.argv[1])
outcomes = frame.pop("y")
print(json.dumps(sm.Logit(outcomes, sm.add_constant(frame)).fit(disp=0).params.tolist()))
