"""Cox regression on a file of numbers, in the clear, stratified as wardsum deals its rows."""

import json
import sys

import pandas as pd
from lifelines import CoxPHFitter

frame = pd.read_csv(sys.argv[1])
frame["site"] = frame.index % int(sys.argv[2])
fit = CoxPHFitter().fit(frame, "days", "died", strata="site")
print(json.dumps([fit.params_.tolist(), fit.standard_errors_.tolist()]))
