import io

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from matplotlib import pyplot
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.path import Path
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

import steinhaus as sh
from steinhaus.plot.cells import voronoi_cells
from steinhaus.plot.style import cluster_colors

R = np.random.default_rng
y = np.arange(600) % 3
B = R(0).normal(size=(600, 2)) + 10 * y[:, None]


@pytest.fixture(scope="module")
def choice():
    return sh.choose_k(B, range(1, 7))


@pytest.fixture
def ax():
    figure = Figure()
    yield figure.subplots()
    figure.savefig(io.BytesIO(), format="svg")


def cells_of(ax):
    return [
        p for shapes in ax.collections if type(shapes) is PolyCollection for p in shapes.get_paths()
    ]


def test_elbow(choice, ax):
    assert sh.plot.elbow(choice, ax, log=True) is ax
    assert_array_equal(ax.lines[0].get_ydata(), choice.table["inertia"])
    assert ax.get_legend_handles_labels()[1] == ["elbow at k=3", "chosen k=3"]


def test_several_criteria_all_peak_upwards(choice, ax):
    curves, _ = sh.plot.criteria(choice, ax).get_legend_handles_labels()
    assert [line.get_xdata()[np.nanargmax(line.get_ydata())] for line in curves] == [3] * 6


def test_one_criterion_keeps_its_units(choice, ax):
    sh.plot.criteria(choice, ax, names="davies_bouldin")
    assert_array_equal(ax.lines[0].get_ydata(), choice.table["davies_bouldin"])
    assert "lower is better" in ax.get_ylabel()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("X", [np.ones((9, 3)), np.c_[y], B[:1]])
def test_degenerate_results_can_be_drawn(X, ax):
    choice = sh.choose_k(X)
    for draw in sh.plot.elbow, sh.plot.criteria:
        assert draw(choice, ax).has_data()
    assert len(sh.plot.clusters(X, choice.model, ax).collections[0].get_offsets()) == len(X)


def test_silhouette_bands(ax):
    labels = np.array(["$a^$", "b", "b"])[y]
    values = sh.metrics.silhouette_samples(B, labels)
    first, second = (band.get_data() for band in sh.plot.silhouette(values, labels, ax).patches)
    assert_array_equal(first.values, np.sort(values[y == 0])[::-1])
    assert np.ptp(second.edges) == pytest.approx(2 * np.ptp(first.edges))
    assert ax.lines[0].get_xdata()[0] == pytest.approx(values.mean())
    assert [text.get_text() for text in ax.get_yticklabels()] == ["$a^$", "b"]


@pytest.mark.parametrize(
    "centers",
    [R(0).random((60, 2)), [[0.5, 0.5]], [[0.1, 0.1], [0.3, 0.3], [0.3, 0.3], [0.9, 0.9], [7, 7]]],
)
def test_cells_hold_the_points_that_are_nearest(centers):
    points = R(1).random((2000, 2))
    nearest = cdist(points, centers).argmin(axis=1)
    for index, cell in enumerate(voronoi_cells(np.array(centers), np.zeros(2), np.ones(2))):
        assert_array_equal(Path(cell).contains_points(points), nearest == index)


def test_clusters_in_the_plane(ax):
    table = pd.DataFrame(B + 1.7e9, columns=["cost in $ or $^", "<b>"])
    sh.plot.clusters(table, model := sh.KMeans(3, random_state=0).fit(table), ax)
    points = np.asarray(ax.collections[0].get_offsets())
    labels = model.predict(pd.DataFrame(points, columns=table.columns))
    assert_allclose(ax.collections[0].get_facecolors()[:, :3], cluster_colors(labels))
    assert [cell.contains_points(points).sum() for cell in cells_of(ax)] == [200] * 3
    assert [ax.get_xlabel(), ax.get_ylabel()] == list(table)


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
def test_a_projection_has_no_cells(form, ax):
    X = form(np.c_[B, B + 5])
    sh.plot.clusters(X, model := sh.KMeans(3, random_state=0).fit(X), ax)
    spots, centers = ax.collections[1].get_offsets(), model.cluster_centers_
    assert_allclose(cdist(spots, spots), cdist(centers, centers), atol=1e-6)
    assert "principal component 1" in ax.get_xlabel()
    assert not cells_of(ax)


def test_no_cells_for_a_model_with_another_rule(ax):
    model = sh.KMeans(3, random_state=0).fit(B)
    assert not cells_of(sh.plot.clusters(B, model, ax, labels=np.roll(model.labels_, 1)))
    assert len(cells_of(sh.plot.clusters(B[::-1], model, ax))) == 3


def test_a_rare_cluster_stays_visible_among_many_rows(ax):
    X = np.r_[np.tile(B, (100, 1)), [[99, 99]]]
    sh.plot.clusters(X, np.r_[np.tile(y, 100), -1], ax, max_points=500)
    assert len(points := ax.collections[0].get_offsets()) < 600
    assert points.max() == 99


def test_convergence_on_a_new_figure():
    model = sh.KMeans(7, init="first").fit(B)
    ax = sh.plot.convergence(model)
    assert_array_equal(ax.lines[0].get_ydata(), model.history_.inertia)
    assert [bar.get_height() for bar in ax.figure.axes[1].patches] == list(model.history_.moved)
    pyplot.close(ax.figure)


def test_bad_input(choice, ax):
    for call, message in [
        (lambda: sh.plot.silhouette(B, y, ax), "silhouette_samples"),
        (lambda: sh.plot.clusters(B, y[:9], ax), "600 rows"),
        (lambda: sh.plot.clusters(B[:, :1], choice.model, ax), "2 columns"),
        (lambda: sh.plot.clusters(B, sh.KMeans(), ax), "not fitted"),
        (lambda: sh.plot.criteria(choice, ax, names="dunn"), "'bic'"),
        (lambda: sh.plot.convergence(sh.KMeans(), ax), "fitted"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
