"""A treatment's average effect by inverse propensity weights, in the clear."""

import json
import sys

import numpy as np
import pandas as pd
import statsmodels.api as sm

frame = pd.read_csv(sys.argv[1])
outcomes, treated = frame.pop("y"), frame.pop("arm")
scores = sm.Logit(treated, sm.add_constant(frame)).fit(disp=0).predict()
weights = 1 / np.where(treated, scores, 1 - scores)
fit = sm.WLS(outcomes, sm.add_constant(treated), weights).fit(cov_type="HC0")
print(json.dumps([fit.params.tolist(), fit.bse.tolist()]))
