import pytest
import torch
from torch import nn

from mieds.baseline.neural.fitting import CHECKPOINT_FILE, Plan, fit_module, seeded
from mieds.core.errors import MiedsError


def fitted(plan, scores=None, checkpoint=None, interrupt_at=None, width=4, scale=1.0):
    """Fit a small net. Returns its weights, its history and the weights that each dev score saw."""
    with seeded(plan.seed):
        net = nn.Sequential(nn.Linear(3, width), nn.Dropout(0.5), nn.Linear(width, 1))
    steps, seen = iter(range(1000)), []

    def weights():
        return nn.utils.parameters_to_vector(net.parameters()).tolist()

    def batches(generator):
        return list(torch.as_tensor(generator.normal(size=(3, 5, 3))).float())

    def loss(batch):
        if next(steps) == interrupt_at:
            raise KeyboardInterrupt
        return scale * (net(batch) - batch[:, :1]).square().mean()

    def dev_score():
        seen.append(weights())
        return scores[len(seen) - 1]

    optimizer = torch.optim.Adam(net.parameters(), 0.05)
    history = fit_module(net, optimizer, batches, loss, dev_score if scores else None, plan, checkpoint)
    return weights(), history, seen


@pytest.mark.parametrize("averaging", [0, 2])
def test_stops_early_and_keeps_the_best_epoch(averaging):
    weights, history, seen = fitted(Plan(9, patience=2, averaging=averaging), [0.1, 0.5, 0.4, 0.5, 0.9])
    assert [epoch.score for epoch in history] == [0.1, 0.5, 0.4, 0.5]
    assert weights == seen[1] != seen[3]


def test_waits_for_a_score_that_has_not_begun_to_move():
    assert len(fitted(Plan(9, patience=1), [0, 0, 0, 0.5, 0.4])[1]) == 5


def test_without_dev_runs_every_epoch():
    _, history, _ = fitted(Plan(8))
    assert len(history) == 8
    assert history[-1].loss < history[0].loss


def test_follows_its_own_seed_and_leaves_the_callers_alone():
    before = torch.random.get_rng_state()
    assert fitted(Plan(2)) == fitted(Plan(2)) != fitted(Plan(2, seed=1))
    assert torch.random.get_rng_state().equal(before)


@pytest.mark.parametrize("scores", [None, [0.1, 0.5, 0.2, 0.3], [0.1, 0.2, 0.3, 0.4]])
@pytest.mark.parametrize("averaging", [0, 2])
def test_resuming_gives_what_an_unbroken_run_gives(tmp_path, scores, averaging):
    plan = Plan(4, clip=1, rate=lambda done: 0.8**done, averaging=averaging)
    with pytest.raises(KeyboardInterrupt):
        fitted(plan, scores, tmp_path, interrupt_at=7)
    resumed = fitted(plan, scores and scores[2:], tmp_path, interrupt_at=6)
    assert resumed[:2] == fitted(plan, scores)[:2]


def test_refuses_a_damaged_or_foreign_checkpoint(tmp_path):
    fitted(Plan(1), checkpoint=tmp_path)
    with pytest.raises(MiedsError, match="Delete it"):
        fitted(Plan(2), checkpoint=tmp_path, width=5)
    path = tmp_path / CHECKPOINT_FILE
    path.write_bytes(path.read_bytes()[:-10])
    with pytest.raises(MiedsError, match="Delete it"):
        fitted(Plan(2), checkpoint=tmp_path)
    path.unlink()
    assert len(fitted(Plan(2), checkpoint=tmp_path)[1]) == 2


def test_reports_divergence():
    with pytest.raises(MiedsError, match="diverged"):
        fitted(Plan(1), scale=float("inf"))
