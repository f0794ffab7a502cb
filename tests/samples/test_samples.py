import numpy as np
import pytest

from orangecontrib.hint import HINTLearner
from orangecontrib.hint.engine.errors import InputError
from orangecontrib.hint.samples import SAMPLES, load_housing_model, load_sample
from orangecontrib.hint.space import count_combinations, space_table


def test_table_1_is_max_of_min():
    data = load_sample("table-1")
    assert len(data) == 11
    assert data.Y.tolist() == [max(x1, min(x2, 2 * x3)) for x1, x2, x3 in data.X]


@pytest.mark.parametrize(
    ("number", "n_positive", "n_training", "n_flipped"), [(1, 216, 124, 0), (2, 142, 169, 0), (3, 228, 122, 6)]
)
def test_monk_has_the_published_counts(number, n_positive, n_training, n_flipped):
    space, sample = load_sample(f"monk-{number}-all"), load_sample(f"monk-{number}")
    expected_classes = dict(zip(map(tuple, space.X), space.Y, strict=True))
    assert (len(expected_classes), space.Y.sum(), len(np.unique(sample.X, axis=0))) == (432, n_positive, n_training)
    assert sum(expected_classes[tuple(x)] != y for x, y in zip(sample.X, sample.Y, strict=True)) == n_flipped


@pytest.mark.parametrize("name", ["monk-1", "monk-2", "housing-loans"])
def test_the_papers_method_finds_the_concept(name):
    model, space = HINTLearner("min_complexity")(load_sample(name)), load_sample(f"{name}-all")
    assert (model(space) == space.Y).all()


def test_housing_has_the_published_shape():
    model = load_housing_model()
    hierarchy = model.hierarchy
    assert sorted(len(feature.values) for feature in hierarchy.features) == [2] * 5 + [3] * 5 + [5] * 2
    assert (count_combinations(model), len(hierarchy.root.values)) == (194_400, 9)
    assert hierarchy["house"].inputs == ("stage", "present", "solving")
    by_suitability = hierarchy["present"].table.outputs.reshape(5, 3).T + 1
    assert by_suitability.tolist() == [[1, 1, 2, 2, 3], [1, 1, 2, 2, 3], [2, 3, 3, 3, 3]]


def test_housing_is_monotone_and_every_input_matters():
    data = load_sample("housing-loans-all")
    classes = data.Y.reshape([len(variable.values) for variable in data.domain.attributes])
    for axis in range(classes.ndim):
        steps = np.diff(classes, axis=axis)
        assert steps.min() == 0 and steps.max() > 0


def test_the_noisy_table_has_numbers_and_missing_cells():
    data = load_sample("housing-loans-noisy")
    assert data.domain["earnings"].is_continuous and 0.015 < np.isnan(data.X).mean() < 0.025
    np.testing.assert_array_equal(data.X, load_sample("housing-loans-noisy").X)


def test_surrogate_samples_are_labelled_as_such():
    for name, sample in SAMPLES.items():
        assert ("stand-in" in sample.title and "model-made" in sample.description) == name.startswith("housing")


def test_a_sample_of_a_space_has_distinct_rows_and_the_requested_noise():
    model = load_housing_model()
    data, other = space_table(model, 5000, noise=0.2), space_table(model, 5000, seed=1)
    assert len(np.unique(data.X, axis=0)) == 5000 and not np.array_equal(data.X, other.X)
    assert (model(data) != data.Y).mean() == pytest.approx(0.2 * 8 / 9, abs=0.01)
    for n_rows, noise in [(0, 0), (5, 2)]:
        with pytest.raises(InputError):
            space_table(model, n_rows, noise)
