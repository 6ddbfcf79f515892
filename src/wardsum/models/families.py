"""The table of model families. A new kind of model is added here, and nowhere else."""

from wardsum.models.family import Family
from wardsum.models.logistic.family import LogisticFamily
from wardsum.models.naive_bayes.family import NaiveBayesFamily
from wardsum.models.rimarc.family import RimarcFamily

FAMILIES: dict[str, Family] = {
    each.name: each for each in (RimarcFamily(), NaiveBayesFamily(), LogisticFamily())
}
