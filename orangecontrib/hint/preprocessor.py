"""The base class of the preprocessors."""

from collections.abc import Callable, Iterable

from Orange.base import Learner
from Orange.preprocess import Preprocess, PreprocessorList

from .engine.options import Options

#: Called with the completed fraction, from 0 to 1. Raise from it to cancel.
type ProgressCallback = Callable[[float], object]


class HINTPreprocess(Preprocess):
    """A preprocessor that fits anew on each call, so a cross-validation does not leak the test rows' targets."""

    def __init__(self, method: str, m: float | None, random_state: int, n_jobs: int | None, max_bound: int = 2) -> None:
        self.method = method
        self.m = m
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.max_bound = max_bound
        self._build_options()  # Validate the parameters now, not during a cross-validation.

    def for_learner(self, learner: type[Learner]) -> PreprocessorList:
        """Chain this preprocessor with the default preprocessors of a learner class.

        An Orange learner that is given `preprocessors` skips its defaults, such as imputation and one-hot encoding.

        Parameters
        ----------
        learner : type
            A subclass of `Orange.base.Learner`, not an instance.

        Returns
        -------
        Orange.preprocess.PreprocessorList
            This preprocessor, followed by `learner.preprocessors`.

        Examples
        --------
        >>> from Orange.classification import LogisticRegressionLearner
        >>> from orangecontrib.hint import ConstructFeatures
        >>> preprocessors = ConstructFeatures(2).for_learner(LogisticRegressionLearner)
        >>> learner = LogisticRegressionLearner(preprocessors=preprocessors)
        """
        return PreprocessorList([self, *learner.preprocessors])

    def _build_options(self) -> Options:
        return Options(
            self.method, max_bound=self.max_bound, m=self.m, random_state=self.random_state, n_jobs=self.n_jobs
        )


def as_names(names: Iterable[str]) -> tuple[str, ...]:
    """Return `names` as a tuple. A single string is one name, not a sequence of characters."""
    return (names,) if isinstance(names, str) else tuple(names)
