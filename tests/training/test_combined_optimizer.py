import torch

from hosc_lightning.training.combined_optimizer import CombinedOptimizer


def test_weight_decay_applies_to_table_only():
    weight, table = (torch.nn.Parameter(torch.ones(3)) for _ in range(2))
    optimizer = CombinedOptimizer(
        torch.optim.SGD([weight], lr=0.1), [table], lr=0.1, weight_decay=2
    )
    weight.grad, table.grad = torch.zeros(3), torch.zeros(3)
    for _ in range(4):
        optimizer.step()
    torch.testing.assert_close(table.data, torch.full([3], 0.8**4))
    assert weight.tolist() == [1, 1, 1]
