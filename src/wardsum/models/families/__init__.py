"""The table of model families. A new kind of model is added here, and nowhere else."""

from wardsum.models.families.cox import CoxFamily, FineGrayFamily
from wardsum.models.families.describe import DescribeFamily
from wardsum.models.families.linear import LinearFamily
from wardsum.models.families.logistic import LogisticFamily
from wardsum.models.families.naive_bayes.family import NaiveBayesFamily
from wardsum.models.families.ordinal import OrdinalFamily
from wardsum.models.families.poisson import PoissonFamily
from wardsum.models.families.rimarc.family import RimarcFamily
from wardsum.models.fits.family import Family

FAMILIES: dict[str, Family] = {
    each.name: each
    for each in (
        RimarcFamily(),
        NaiveBayesFamily(),
        LogisticFamily(),
        LinearFamily(),
        PoissonFamily(),
        OrdinalFamily(),
        CoxFamily(),
        FineGrayFamily(),
        DescribeFamily(),
    )
}
