import numpy as np
import orjson
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

from mieds.core.trees import Trees
from mieds.core.writing import to_json

ROWS = np.random.default_rng(0).normal(size=(1200, 5)).round(1).astype(np.float32)
TARGET = ROWS[:, 0] * ROWS[:, 1] + ROWS[:, 2]


@pytest.mark.parametrize(("leaves", "target"), [(8, TARGET), (64, TARGET), (8, 0 * TARGET)])
def test_stored_trees_score_as_scikit_learn_does(leaves, target):
    model = HistGradientBoostingRegressor(max_iter=5, max_leaf_nodes=leaves, min_samples_leaf=2)
    trees = Trees.from_data(orjson.loads(to_json(Trees.from_sklearn(model.fit(ROWS, target)).to_data())))
    assert trees.raw_scores(ROWS)[:, 0] == pytest.approx(model.predict(ROWS))
    assert trees.raw_scores(ROWS[:0]).shape == (0, 1)


def test_each_class_has_a_column():
    model = HistGradientBoostingClassifier(max_iter=3).fit(ROWS, np.digitize(TARGET, [-1, 1]))
    assert Trees.from_sklearn(model).raw_scores(ROWS) == pytest.approx(model.decision_function(ROWS))


def test_lightgbms_text_is_read():
    text = (
        "tree\nnum_tree_per_iteration=1\n\nTree=0\nsplit_feature=1 0\nthreshold=0.5 2\nleft_child=1 -1\n"
        "right_child=-2 -3\nleaf_value=1 20 300\n\nTree=1\nsplit_feature=\nthreshold=\nleft_child=\n"
        "right_child=\nleaf_value=0.5\n\nend of trees\n"
    )
    rows = np.array([[2, 0.5], [2, 0.6], [3, 0]], np.float32)
    assert Trees.from_data(text).raw_scores(rows).tolist() == [[1.5], [20.5], [300.5]]
