"""How "auto" changes its assigner as a run goes."""

import itertools

import numpy as np
import pytest

import steinhaus as sh
from steinhaus.core.assign.choice import AssignerChoice
from tests import oracles

X = np.random.default_rng(0).normal(size=(6000, 12)).astype(np.float32)
START = X[:120]


@pytest.fixture(scope="module")
def plain():
    return sh.KMeans(len(START), init=START, tol=0, algorithm="lloyd").fit(X)


@pytest.fixture
def fit(monkeypatch, plain):
    """Fit as if each pass cost this share of a full one; return the methods that took turns."""

    def fit(share, **options):
        names, review = [], AssignerChoice.review

        def review_at_share(choice, assigner, n_moved):
            names.append(assigner.name)
            assigner.row_work = share * assigner.full_work
            review(choice, assigner, n_moved)

        monkeypatch.setattr(AssignerChoice, "review", review_at_share)
        model = sh.KMeans(len(START), init=START, tol=0, **options).fit(X)
        assert (model.labels_ == oracles.nearest(X, model.cluster_centers_)).all()
        assert (model.cluster_centers_ == plain.cluster_centers_).all()
        assert (model.history_ == plain.history_).all()
        assert names.count(model.algorithm_) == max(map(names.count, names))
        return [name for name, _ in itertools.groupby(names)]

    return fit


def test_bounds_that_pay_are_kept(fit):
    assert fit(0.1) == ["hamerly"]


def test_poor_bounds_give_way_to_finer_ones_then_to_none_and_are_tried_again(fit):
    assert fit(5)[:4] == ["hamerly", "yinyang", "lloyd", "yinyang"]


def test_finer_bounds_must_fit_the_memory(fit):
    assert fit(5, memory=13 * len(X))[:3] == ["hamerly", "lloyd", "hamerly"]


def test_a_method_that_was_asked_for_stays(fit):
    assert fit(5, algorithm="hamerly") == ["hamerly"]
