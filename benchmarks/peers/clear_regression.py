"""A regression on a file of numbers, in the clear, as a pandas user would fit it."""

import json
import sys

import pandas as pd
import statsmodels.api as sm

path, model = sys.argv[1:]
frame = pd.read_csv(path)
outcomes = frame.pop("y")
patients = frame.pop("id") if "id" in frame else None
columns = sm.add_constant(frame)
if model == "linear":
    fit = sm.OLS(outcomes, columns).fit()
elif model == "poisson":
    fit = sm.Poisson(outcomes, columns).fit(disp=0, cov_type="HC0")
elif patients is not None:
    options = {"groups": patients, "use_correction": False}
    fit = sm.Logit(outcomes, columns).fit(disp=0, cov_type="cluster", cov_kwds=options)
else:
    fit = sm.Logit(outcomes, columns).fit(disp=0)
print(json.dumps([fit.params.tolist(), fit.bse.tolist()]))
