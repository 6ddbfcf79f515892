"""The two models as scikit-learn classifiers: fitted on one table, or wrapping a trained model."""

import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from fractions import Fraction
from functools import partial
from numbers import Integral
from typing import Any, ClassVar, Self, get_args

from attrs import evolve

try:
    import numpy as np
    from sklearn.base import BaseEstimator, ClassifierMixin
    from sklearn.utils.multiclass import check_classification_targets, type_of_target
    from sklearn.utils.validation import (
        check_array,
        check_consistent_length,
        check_is_fitted,
        column_or_1d,
        validate_data,
    )
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        'wardsum.estimators needs scikit-learn: pip install ".[sklearn]"', name=error.name
    ) from error

from wardsum.errors import InputError, did_you_mean
from wardsum.models.analysing import analyse_alone
from wardsum.models.data import dictionary as d
from wardsum.models.data.exact import DEFAULT_DECIMALS, MAX_DECIMALS, parse_decimal
from wardsum.models.data.outcomes import ClassOutcome
from wardsum.models.data.recipe import Recipe
from wardsum.models.data.records import Columns
from wardsum.models.data.site import Site
from wardsum.models.families import FAMILIES
from wardsum.models.families.naive_bayes.model import NaiveBayes
from wardsum.models.families.rimarc.model import Rimarc
from wardsum.models.fits.family import Family
from wardsum.models.model_format import StudyFiles
from wardsum.runtime.scoring import TrainedModel, load_model
from wardsum.tables.frame import Frame, cells_of, declared_type, is_pandas, other_frame
from wardsum.tables.grid import NO_VALUE
from wardsum.tables.options import FileOptions
from wardsum.tables.reader import DataFile

__all__ = ["MixedNaiveBayes", "RimarcClassifier"]

ModelSource = TrainedModel | str | os.PathLike[str]
Array = np.ndarray[Any, Any]

_MISSING = {*map(d.match_key, d.DEFAULT_MISSING)}


class _Classifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    _family: ClassVar[Family]

    def __init__(
        self,
        *,
        categorical_features: Sequence[str | int] | None = None,
        min_cell: int = 1,
        decimals: int = DEFAULT_DECIMALS,
        model: ModelSource | None = None,
    ) -> None:
        self.categorical_features = categorical_features
        self.min_cell = min_cell
        self.decimals = decimals
        self.model = model

    @classmethod
    def from_model(cls, model: ModelSource) -> Self:
        """Ready to predict with a trained model. Fitting it, or a clone, never retrains that."""
        return cls(model=model).fit(None, None)

    def fit(self, X: Any, y: Any) -> Self:
        with _as_value_errors():
            if self.model is None:
                self._train(X, y)
            else:
                self._wrap(self.model, y)
        return self

    def predict(self, X: Any) -> Array:
        likeliest = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[likeliest])

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        tags.classifier_tags.multi_class = not self._family.two_classes
        return tags

    def _train(self, X: Any, y: Any) -> None:
        _check_integer("min_cell", self.min_cell, 1, 10**6)
        _check_integer("decimals", self.decimals, 0, MAX_DECIMALS)
        X = _checked(X)
        columns = _columns(X)
        validate_data(self, X, y, skip_check_array=True)
        names = [*getattr(self, "feature_names_in_", [f"x{at}" for at in range(len(columns))])]
        y = column_or_1d(y, warn=True)
        check_consistent_length(columns[0], y)
        classes, labels = self._classes(y)
        column = "y"
        while column in map(d.fold_text, names):
            column += "_"
        outcome = ClassOutcome(column, classes, classes[-1].name if len(classes) == 2 else None)
        dictionary = d.Dictionary(outcome, tuple(self._features(names, columns)))
        frame = Frame([*names, column], [*columns, [classes[at].name for at in labels]])
        table = list(DataFile(frame, dictionary, FileOptions()))
        recipe = self._family.recipe(dictionary, int(self.min_cell))
        analysis = analyse_alone(Site.of("", recipe, table))
        assert analysis.fit is not None
        assert analysis.fit.model is not None
        self.classes_, self._order = np.unique(y), list(range(len(classes)))
        self.model_, self.notes_ = TrainedModel(analysis.fit.model, StudyFiles()), analysis.notes

    def _classes(self, y: Array) -> tuple[tuple[d.Level, ...], Array]:
        if NO_VALUE in cells_of(y):
            raise ValueError("y has missing values (None or NaN); drop those rows first")
        check_classification_targets(y)
        values, labels = np.unique(y, return_inverse=True)
        if self._family.two_classes and type_of_target(y) != "binary":
            raise ValueError("Only binary classification is supported. Use MixedNaiveBayes.")
        if len(values) < 2:
            raise ValueError("y holds only one class, so there is nothing to tell apart")
        classes = tuple(d.Level(name, (name,)) for name in map(str, values))
        if len({d.match_key(each.name) for each in classes}) < len(classes):
            raise ValueError("two classes in y differ only in letter case or spaces")
        return classes, labels

    def _features(self, names: list[str], columns: list[Any]) -> Iterator[d.Feature]:
        chosen = [] if self.categorical_features is None else self.categorical_features
        categorical = {_name(each, names, "categorical_features") for each in chosen}
        for name, column in zip(names, columns, strict=True):
            forced = name in categorical or declared_type(column) == "category"
            levels = _levels(name, column, forced=forced)
            number = d.Number(name, decimals=int(self.decimals))
            yield number if levels is None else d.Category(name, levels)

    def _wrap(self, source: ModelSource, y: Any) -> None:
        trained = source if isinstance(source, TrainedModel) else load_model(source)
        if (kind := trained.fitted.model) != self._family.name:
            raise ValueError(f"{type(self).__name__} cannot wrap a {kind} model")
        dictionary = trained.fitted.dictionary
        labels = _labels(self._family.recipe(dictionary), y)
        # scikit-learn's metrics count on sorted classes.
        self._order = np.argsort(labels).tolist()
        self.classes_ = labels[self._order]
        self.feature_names_in_ = np.array([each.name for each in dictionary.features], dtype=object)
        self.n_features_in_ = len(dictionary.features)
        self.model_, self.notes_ = trained, ()

    def _apply(self, score: Callable[[Any, int, Columns], Any], X: Any) -> Array:
        check_is_fitted(self)
        X = _checked(X)
        fitted, columns = self.model_.fitted, _columns(X)
        names = [each.name for each in fitted.dictionary.features]
        if self.model is None:
            validate_data(self, X, reset=False, skip_check_array=True)
        elif _is_frame(X) and not (is_pandas(X, "DataFrame") and _is_unnamed(X)):
            names = list(Frame.of(X).names)
        elif len(columns) != len(names):
            raise ValueError(f"X has {len(columns)} features, but the model has {len(names)}")
        with _as_value_errors():
            batches = self.model_.apply(partial(score, fitted), Frame(names, columns))
        return np.concatenate(batches)


class RimarcClassifier(_Classifier):
    """RIMARC for two classes, with MAD2C to cut each number into bins.

    Parameters
    ----------
    categorical_features : names or positions of columns of numbers that are codes.
    min_cell : groups are joined until no class has from 1 to min_cell - 1 people in one.
    decimals : the places to which numbers are rounded.
    shape : "monotone", or "any" to let the bins follow a U.
    cuts : cut points to use in place of MAD2C's, by a column's name or position.
    model : a trained model or its path. `fit` then learns nothing from the data.
    """

    _family = FAMILIES["rimarc"]

    def __init__(
        self,
        *,
        categorical_features: Sequence[str | int] | None = None,
        min_cell: int = 1,
        decimals: int = DEFAULT_DECIMALS,
        shape: d.Shape = "monotone",
        cuts: Mapping[str | int, Sequence[float]] | None = None,
        model: ModelSource | None = None,
    ) -> None:
        super().__init__(
            categorical_features=categorical_features,
            min_cell=min_cell,
            decimals=decimals,
            model=model,
        )
        self.shape = shape
        self.cuts = cuts

    def score_samples(self, X: Any) -> Array:
        """The RIMARC score of each row, as `wardsum predict` gives it."""
        return self._apply(Rimarc.scores, X)

    def predict_proba(self, X: Any) -> Array:
        """The score for the positive class, and the rest for the other. A rank, not a risk."""
        scores = self.score_samples(X)
        return np.column_stack([1 - scores, scores])[:, self._order]

    def decision_function(self, X: Any) -> Array:
        """Above zero where `predict` gives the second of `classes_`."""
        return np.asarray(self.predict_proba(X)[:, 1] - 0.5)

    def _features(self, names: list[str], columns: list[Any]) -> Iterator[d.Feature]:
        if self.shape not in get_args(d.Shape):
            raise ValueError(f'shape is "monotone" or "any", not {self.shape!r}')
        cuts = {
            _name(key, names, "cuts"): tuple(sorted({Fraction(str(cut)) for cut in values}))
            for key, values in (self.cuts or {}).items()
        }
        for feature in super()._features(names, columns):
            if isinstance(feature, d.Number):
                yield evolve(feature, shape=self.shape, cuts=cuts.get(feature.name))
            elif feature.name in cuts:
                raise ValueError(f"cuts: {feature.name!r} is a category")
            else:
                yield feature


class MixedNaiveBayes(_Classifier):
    """Naive Bayes over categories and Gaussian numbers, for any number of classes.

    Parameters
    ----------
    categorical_features : names or positions of columns of numbers that are codes.
    min_cell : levels are joined until no class has from 1 to min_cell - 1 people in one.
    decimals : the places to which numbers are rounded.
    model : a trained model or its path. `fit` then learns nothing from the data.
    """

    _family = FAMILIES["naive-bayes"]

    def predict_proba(self, X: Any) -> Array:
        return self._apply(NaiveBayes.probabilities, X)[:, self._order]

    def predict_log_proba(self, X: Any) -> Array:
        joint = self._apply(NaiveBayes.log_joint, X)[:, self._order]
        return np.asarray(joint - np.logaddexp.reduce(joint, axis=1, keepdims=True))


def _checked(X: Any) -> Any:
    """A DataFrame keeps each column's type. So does a list, which numpy would turn into text."""
    if _is_frame(X) and all(X.shape):
        return X
    dtype = object if isinstance(X, list | tuple) else None
    return check_array(X, dtype=dtype, ensure_all_finite=False)


def _columns(X: Any) -> list[Any]:
    return list(Frame.of(X).columns if _is_frame(X) else X.T)


def _is_frame(X: Any) -> bool:
    return is_pandas(X, "DataFrame") or other_frame(X) is not None


def _is_unnamed(X: Any) -> bool:
    return not any(isinstance(name, str) for name in X.columns)


def _levels(name: str, column: Any, *, forced: bool) -> tuple[d.Level, ...] | None:
    """None for a column of numbers."""
    if not forced and declared_type(column) == "number":
        return None
    cells = [cell for cell in set(cells_of(column)) if d.match_key(cell) not in _MISSING]
    # Among floats a word is a mistake to report, and not a sign of a category.
    has_floats = any(isinstance(x, float | np.floating) and not np.isnan(x) for x in column)
    if not forced and (has_floats or None not in (parse_decimal(x.strip()) for x in cells)):
        return None
    spellings = {d.match_key(cell): str(cell).strip() for cell in sorted(cells, reverse=True)}
    if len(spellings) > d.MAX_LEVELS:
        raise ValueError(f"column {name!r} has more levels than the limit of {d.MAX_LEVELS:,}")
    return tuple(d.Level(each, (each,)) for each in sorted(spellings.values()))


def _labels(recipe: Recipe, y: Any) -> Array:
    """What to call a trained model's classes: their names, or the spellings that `y` uses."""
    names, classes = recipe.classes, recipe.dictionary.outcome.classes
    whole = all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", name) for name in names)
    labels = np.array([*map(int, names)] if whole else names)
    values = [] if y is None else np.unique(column_or_1d(y, warn=True)).tolist()
    if set(values) <= set(labels.tolist()):
        return labels
    groups = recipe.group(range(len(classes)))
    index = {key: groups[at] for key, at in d.level_index(classes).items()}
    found = [d.find_level(index, str(value), -1) for value in values]
    if sorted(found) != list(range(len(names))):
        raise ValueError(f"y must have one label for each of the model's classes: {list(names)}")
    return np.array(values)[np.argsort(found)]


def _name(key: object, names: list[str], parameter: str) -> str:
    if isinstance(key, Integral) and not isinstance(key, bool) and 0 <= int(key) < len(names):
        return names[int(key)]
    if isinstance(key, str) and key in names:
        return key
    raise ValueError(f"{parameter}: X has no column {key!r}{did_you_mean(str(key), names)}")


def _check_integer(parameter: str, value: object, low: int, high: int) -> None:
    if not (isinstance(value, Integral) and low <= int(value) <= high):
        raise ValueError(f"{parameter} is a whole number from {low} to {high:,}, not {value!r}")


_ADVICE = (
    (r"(?:features\.[^\n]*?|privacy)\.(decimals|min_cell)", r"\1"),
    (r"list it in (features\.[^\n]*?\.missing|`missing`)", "make it NaN"),
    (r" files\.recode can give it a number\.", ""),
    (r"Set (files\.decimal|`decimal`) to [^\n]*", "Convert the column to numbers."),
    (r" in outcome\.classes(, or add sites that have such patients)?", ""),
)


@contextmanager
def _as_value_errors() -> Iterator[None]:
    """scikit-learn expects a ValueError, and its users have no scenario keys to set."""
    try:
        yield
    except InputError as error:
        message = str(error)
        for advice, instead in _ADVICE:
            message = re.sub(advice, instead, message)
        raise ValueError(message) from None
