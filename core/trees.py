"""Boosted trees as plain data, scored with numpy: using a model needs neither LightGBM nor scikit-learn.

Scoring follows QuickScorer (Lucchese et al., 2015). A tree's leaves are bits, left to right. Each split that
sends a row to the right clears the leaves on its left, and the row ends in the first leaf that is left.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

MOST_LEAVES = 64
_ROWS_AT_ONCE = 512  # their bits stay in the processor's cache


class Tree(NamedTuple):
    """Per split, a feature, its threshold and two children. A child below zero is the leaf `~child`."""

    features: Sequence[int]
    thresholds: Sequence[float]  # a value up to this goes left
    left: Sequence[int]
    right: Sequence[int]
    leaves: Sequence[float]


@dataclass(frozen=True)
class Trees:
    trees: Sequence[Tree]
    outputs: int = 1  # the trees serve them in turn

    @classmethod
    def from_lightgbm(cls, text: str) -> Self:
        """From the text of a model whose features are all numbers, none of them missing."""
        head, *blocks = text.partition("end of trees")[0].split("\nTree=")
        trees = []
        for block in blocks:
            fields = {
                key: value.split() for key, _, value in (row.partition("=") for row in block.split("\n"))
            }
            whole = [list(map(int, fields[key])) for key in ("split_feature", "left_child", "right_child")]
            thresholds, leaves = (list(map(float, fields[key])) for key in ("threshold", "leaf_value"))
            trees.append(Tree(whole[0], thresholds, whole[1], whole[2], leaves))
        return cls(trees, int(head.partition("num_tree_per_iteration=")[2].split()[0]))

    @classmethod
    def from_sklearn(cls, model: Any) -> Self:
        """From a fitted `HistGradientBoostingRegressor` or `HistGradientBoostingClassifier`."""
        trees = [Tree([], [], [], [], [float(start)]) for start in np.ravel(model._baseline_prediction)]
        outputs = len(trees)
        for nodes in (predictor.nodes for step in model._predictors for predictor in step):
            leaf = nodes["is_leaf"].astype(bool)
            number, splits = np.where(leaf, -np.cumsum(leaf), np.cumsum(~leaf) - 1), nodes[~leaf]
            columns = (
                splits["feature_idx"],
                splits["num_threshold"],
                number[splits["left"]],
                number[splits["right"]],
            )
            trees.append(Tree(*(column.tolist() for column in (*columns, nodes["value"][leaf]))))
        return cls(trees, outputs)

    def to_data(self) -> dict[str, Any]:
        return {"trees": list(map(list, self.trees)), "outputs": self.outputs}

    @classmethod
    def from_data(cls, data: Mapping[str, Any] | str) -> Self:
        """mieds 0.1 stored LightGBM's text."""
        if isinstance(data, str):
            return cls.from_lightgbm(data)
        return cls([Tree(*tree) for tree in data["trees"]], data["outputs"])

    def raw_scores(self, rows: NDArray[np.float32]) -> NDArray[np.float64]:
        """A column per output, before any sigmoid or softmax. Features that no tree knows are ignored."""
        tables, leaves, word = self._tables
        bins = [(table, np.searchsorted(cuts, rows[:, feature])) for feature, cuts, table in tables]
        scores, first = np.empty((len(rows), self.outputs)), np.arange(len(leaves)) * leaves.shape[1]
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            part = slice(start, start + _ROWS_AT_ONCE)
            left = np.full((len(scores[part]), len(leaves)), np.iinfo(word).max, word)
            for table, found in bins:
                left &= table.take(found[part], axis=0)
            reached = leaves.take(first + np.bitwise_count(~left & (left - 1)))
            scores[part] = reached.reshape(len(reached), -1, self.outputs).sum(axis=1)
        return scores

    @cached_property
    def _tables(self) -> tuple[list[tuple[int, NDArray[Any], NDArray[Any]]], NDArray[np.float64], Any]:
        """Per feature: its thresholds, and the leaves that remain once a value has passed so many of them."""
        width = max(len(tree.leaves) for tree in self.trees)
        if width > MOST_LEAVES:
            raise ValueError(f"a tree has {width} leaves, and the limit is {MOST_LEAVES}")
        word = np.uint32 if width <= 32 else np.uint64
        leaves, splits = np.zeros((len(self.trees), width)), dict[int, list[tuple[float, int, int]]]()

        def visit(number: int, node: int, first: int) -> int:
            """Lay out the leaves below a node from place `first`, and return the place after them."""
            tree = self.trees[number]
            if node < 0:
                leaves[number, first] = tree.leaves[~node]
                return first + 1
            middle = visit(number, tree.left[node], first)
            cleared = (1 << middle) - (1 << first)
            splits.setdefault(tree.features[node], []).append((tree.thresholds[node], number, cleared))
            return visit(number, tree.right[node], middle)

        for number, tree in enumerate(self.trees):
            visit(number, 0 if tree.features else -1, 0)
        tables = []
        for feature, found in splits.items():
            thresholds, numbers, cleared = zip(*found, strict=True)
            cuts, places = np.unique(thresholds, return_inverse=True)
            table = np.zeros((len(cuts) + 1, len(self.trees)), word)
            np.bitwise_or.at(table, (places + 1, numbers), np.array(cleared, word))
            tables.append((feature, cuts, ~np.bitwise_or.accumulate(table)))
        return tables, leaves, word
