"""Naive Bayes on an Adult-like file, in the clear, as a pandas user would fit it."""

import json
import sys

import pandas as pd
from sklearn.naive_bayes import CategoricalNB, GaussianNB

frame = pd.read_csv(sys.argv[1], header=None, skipinitialspace=True)
labels = frame.pop(frame.columns[-1]) == ">50K"
numbers = frame.select_dtypes("number")
codes = frame.drop(columns=numbers.columns).apply(lambda column: pd.factorize(column)[0])
CategoricalNB().fit(codes, labels)
print(json.dumps(GaussianNB().fit(numbers, labels).theta_.T.ravel().tolist()))
