"""What every regression shares as a family."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import ClassVar

from attrs import evolve

from wardsum.models.data.analysis import AnalysisKind
from wardsum.models.data.dictionary import Feature, Number, fold_text
from wardsum.models.data.options import RegressionOptions
from wardsum.models.data.recipe import SITES, Clusters, Recipe
from wardsum.models.data.records import Value
from wardsum.models.disclosure.policy import Privacy
from wardsum.models.disclosure.regression.response import open_response
from wardsum.models.disclosure.rule import PooledTable
from wardsum.models.fits.additive import Additive, Contribution
from wardsum.models.fits.family import FAR, Family, Fit, Model
from wardsum.models.fits.risk import LINKS
from wardsum.models.questions.kinds import Program
from wardsum.models.regression import training
from wardsum.models.regression.contradictions import contradictions
from wardsum.models.regression.effects import NONLINEAR, OVERALL
from wardsum.models.regression.formula import MAX_TERMS, most_terms
from wardsum.models.regression.likelihood import Likelihood
from wardsum.models.regression.model import LevelsFeature, NumberFeature, RegressionModel
from wardsum.models.regression.quadrature import NODES
from wardsum.models.regression.response import Response
from wardsum.text import applicable, listed, listed_labels

DEFAULT_IMPUTATIONS = 20


class RegressionFamily(Family):
    """A maximum-likelihood fit by Newton's method on shares. A subclass gives the `likelihood`."""

    model_type: ClassVar[type[RegressionModel]]
    options: ClassVar[type[RegressionOptions]] = RegressionOptions
    further_sums = "the regression's estimates after each step, rounded"
    further_risk = (
        "An estimate and its standard error tell roughly how many events a level has. The sites "
        "also see the estimates that are withheld from the result. A site that holds nearly all "
        "of the patients of a rare level, or of those whom several terms set apart, can work out "
        "roughly the outcomes of the few others."
    )
    two_classes = True
    can_be_validated = True
    gives_risk = True
    bins_numbers = False

    @property
    def kind(self) -> AnalysisKind:
        return "regression"

    @abstractmethod
    def likelihood(self, recipe: Recipe, response: Response) -> Likelihood: ...

    @abstractmethod
    def effect_title(self, *, of_a_class: bool) -> str:
        """What a table calls a coefficient's ratio or, if there is none, the coefficient."""

    def is_robust_by_default(self, recipe: Recipe) -> bool:
        return False

    def with_options(self, recipe: Recipe, options: RegressionOptions) -> Recipe:
        robust = options.se == "robust" if options.se else self.is_robust_by_default(recipe)
        # A random intercept is there to model the variance, so a count's errors then rest on it.
        if (options.random or options.site == "random") and not recipe.dictionary.outcome.classes:
            robust = options.se == "robust"

        def clusters(column: str | None, of_sites: str) -> Clusters | None:
            if column is None:
                return SITES if options.site == of_sites else None
            return Clusters(recipe.patient if _is_patient(column, recipe) else column)

        # The column of weights has been made a feature, perhaps under another spelling.
        spellings = {fold_text(name): name for name in recipe.dictionary.by_name}
        weights = options.weights and spellings[fold_text(options.weights)]
        propensity = options.propensity
        serving = {
            weights,
            *(options.auxiliary or ()),
            *(propensity.features if propensity else ()),
        }
        is_imputed = options.missing == "impute"
        return evolve(
            recipe,
            complete_cases=options.missing == "drop",
            imputations=(options.imputations or DEFAULT_IMPUTATIONS) if is_imputed else 0,
            weights=weights,
            propensity=propensity,
            without_terms=tuple(name for name in spellings.values() if name in serving),
            marginal=options.marginal,
            ridge=options.ridge,
            interactions=options.interactions,
            adjusts_for_site=options.site == "adjusted",
            random=clusters(options.random, "random"),
            errors=options.se,
            robust_errors=robust or bool(weights or propensity),
            cluster=clusters(options.cluster, "clustered"),
            crude=options.crude,
            options=options,
        )

    def problems(self, recipe: Recipe) -> Iterator[str]:
        yield from contradictions(recipe)
        own = recipe.dictionary.by_name
        terms = most_terms([recipe])
        if terms > MAX_TERMS:
            they = "they and their interactions" if recipe.interactions else "they"
            yield f"features: {they} make {terms:,} terms, past a regression's limit of {MAX_TERMS}"
        ends = ("'", "''", " missing", NONLINEAR, OVERALL)
        taken = {"intercept", *(name + end for name in own for end in ends)}
        taken |= set(map(":".join, recipe.interactions))
        for name in sorted(own):
            if name in taken or ("=" in name and name.partition("=")[0] in own):
                yield f"features.{name}: a term could have this name too; use files.rename"

    def usual_values(self, model: Model) -> dict[str, tuple[Fraction, Fraction]]:
        assert isinstance(model, RegressionModel)
        numbers = (each for each in model.features if isinstance(each, NumberFeature))
        return super().usual_values(model) | {x.name: x.usual for x in numbers if x.usual}

    def method(self, recipe: Recipe) -> str:
        features = recipe.dictionary.features
        curved = [x.label.text or x.name for x in features if isinstance(x, Number) and x.terms > 1]
        crossed = [
            " by ".join(recipe.dictionary.by_name[name].label.text or name for name in pair)
            for pair in recipe.interactions
        ]
        measures = recipe.dictionary.outcome.measures
        exposures = [x.number.name for x in measures if x.role == "exposure"]
        group = f"value of {x}" if (x := recipe.random and recipe.random.column) else "site"
        how = f"by adaptive Gauss-Hermite quadrature with at least {NODES} points"
        how = "exactly" if recipe.kind == "linear" else how
        is_rounded = not Privacy.of(recipe).is_exact
        sentences = {
            "The coefficients are maximum-likelihood estimates, with Wald's 95% intervals.": True,
            "For privacy they were rounded, by far less than their standard errors.": is_rounded,
            f"They were shrunk by a ridge penalty of {float(recipe.ridge):g}.": recipe.ridge,
            "Each site had an intercept of its own.": recipe.adjusts_for_site,
            f"Each {group} had a random intercept, which was integrated out {how}.": recipe.random,
            f"The logarithm of {listed(exposures)} was an offset.": exposures,
            f"Restricted cubic splines were used for {listed_labels(curved, 20)}.": curved,
            f"Interaction terms were included for {listed_labels(crossed, 20)}.": crossed,
            "Crude estimates are of each feature alone, on the same patients.": recipe.crude,
        }
        return " ".join(applicable(sentences))

    def additive(self, model: Model) -> Additive | None:
        assert isinstance(model, RegressionModel)
        if model.scale not in LINKS or model.interactions or model.random_sd:
            return None
        declared = model.dictionary.by_name
        unknown = model.intercept + sum(each.missing for each in model.features)
        contributions = [_contribution(x, declared[x.name]) for x in model.features]
        return Additive(contributions, [float(unknown)], link=LINKS[model.scale])

    def train(self, table: PooledTable, privacy: Privacy) -> Program[Fit]:
        response = yield from open_response(table)
        likelihood = self.likelihood(table.schema.recipe, response)
        return (yield from training.train(likelihood, response, self.model_type, table, privacy))


def _is_patient(column: str, recipe: Recipe) -> bool:
    return recipe.patient is not None and fold_text(column) == fold_text(recipe.patient)


def _contribution(fitted: LevelsFeature | NumberFeature, feature: Feature) -> Contribution:
    def log_odds(values: Sequence[Value]) -> list[list[float]]:
        return [[each - float(fitted.missing) for each in fitted.adds(feature, values)]]

    if isinstance(fitted, LevelsFeature):
        return Contribution(feature, log_odds)
    if fitted.usual is None:  # only its being missing is in the model
        return Contribution(feature, log_odds, cuts=())
    low, high = map(float, fitted.usual)
    return Contribution(feature, log_odds, normals=[((low + high) / 2, (high - low) / 2 / FAR)])
