import torch

from ssrt.model.network import bicubic
from ssrt.training.losses import input_texture


def test_the_inputs_texture_is_kept_only_where_the_truth_has_some():
    generator = torch.Generator().manual_seed(0)
    inputs = 0.5 + 0.01 * torch.randn(1, 3, 8, 16, generator=generator)
    results = torch.full((1, 3, 32, 64), 0.5)
    truth = results.clone()
    truth[..., 32:] += 0.1 * torch.randn(32, 32, generator=generator)
    added = input_texture(inputs, results, truth, 0.02)
    assert added[..., :24].abs().max() < 2e-4
    noise = bicubic(inputs, 4).mean(dim=1, keepdim=True) - 0.5
    torch.testing.assert_close(added[..., 36:], noise[..., 36:], atol=3e-3, rtol=0)
    assert input_texture(inputs + 0.3, results, truth, 0.02).max() <= 0.02
