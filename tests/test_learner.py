import pytest

from orangecontrib.hint import C45Learner, HINTLearner, RemoveRedundant


@pytest.mark.parametrize("learner_class", [HINTLearner, C45Learner])
def test_a_variant_that_parameter_fitter_builds_keeps_the_preprocessors(learner_class):
    remover = RemoveRedundant()
    learner = learner_class(preprocessors=[remover])
    name = learner.fitted_parameters[0].name
    variant = learner_class(**(learner.params | {name: 3}))
    assert (list(variant.active_preprocessors), getattr(variant, name)) == ([remover], 3)
