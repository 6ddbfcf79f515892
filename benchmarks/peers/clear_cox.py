"""Cox regression on a file of numbers, in the clear, stratified as wardsum deals its rows."""

import json
import sys

import pandas as pd
from lifelines import CoxPHFitter

frame = pd.read_csv(sys.argv[1])
frame["site"] = frame.index % int(sys.argv[2])
print(json.dumps(CoxPHFitter().fit(frame, "days", "died", strata="site").params_.tolist()))
