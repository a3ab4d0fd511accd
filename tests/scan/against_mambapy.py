"""mambapy's blocks in FP64, against the same blocks with the library's convolution and scan."""

import ctypes
import sys
import unittest

import torch
from mambapy import mamba, vim

LIBRARY = ctypes.CDLL(sys.argv.pop(1))
VARIANTS = ("simd", "fused", "two-stage", "naive")


def pointers(*tensors):
    return (ctypes.c_void_p * len(tensors))(*(t if t is None else t.data_ptr() for t in tensors))


def floats(*tensors):
    return [tensor.float().contiguous() for tensor in tensors]


def select(block, suffix, x, history, state):
    """The operands of one direction's scan."""
    conv, x_proj, dt_proj, a_log, d = (
        getattr(block, name + suffix) for name in ("conv1d", "x_proj", "dt_proj", "A_log", "D")
    )
    given = floats(x, conv.weight[:, 0].T, conv.bias)
    u = torch.empty_like(given[0])
    sizes = map(ctypes.c_size_t, (*x.shape, block.config.d_conv))
    backward = ctypes.c_bool(suffix == "_b")
    assert LIBRARY.mixer_convolve(*sizes, backward, pointers(*given, history, u)) == 0
    n = block.config.d_state
    low, b, c = x_proj(u.double()).split([block.config.dt_rank, n, n], dim=-1)
    return [*floats(u, low @ dt_proj.weight.T, b, c, -a_log.exp().T, d, dt_proj.bias), state]


def mix(block, tokens, variant, history=None, state=None):
    x, z = block.in_proj(tokens).chunk(2, dim=-1)
    forward = select(block, "", x, history, state)
    backward = select(block, "_b", x, None, None) if hasattr(block, "D_b") else None
    (gate,) = floats(z)
    out = torch.empty_like(gate)
    sizes = (ctypes.c_size_t * 4)(*x.shape, block.config.d_state)
    directions = pointers(*forward), backward and pointers(*backward)
    assert LIBRARY.mixer_scan(variant.encode(), sizes, *directions, pointers(gate, out)) == 0
    return block.out_proj(out.double())


def trained(block):
    """Moves A and D off their regular starting values, and makes the state's share large."""
    for name, values in block.named_parameters():
        if name.startswith(("A_log", "D")):
            values += torch.randn_like(values)
        elif name.startswith("x_proj"):
            values *= 8
    return block.double()


class AgainstMambapy(unittest.TestCase):
    def setUp(self):
        torch.manual_seed(1)
        torch.set_grad_enabled(False)
        torch.set_num_threads(1)

    def check(self, ours, theirs):
        self.assertLess(((ours - theirs).abs().max() / theirs.std()).item(), 2e-5)

    def check_whole(self, block, tokens):
        x = torch.randn(2, tokens, block.config.d_model).double()
        theirs = block(x)
        for variant in VARIANTS:
            with self.subTest(variant):
                self.check(mix(block, x, variant), theirs)

    def test_mamba_small(self):
        self.check_whole(trained(mamba.MambaBlock(mamba.MambaConfig(256, 1, pscan=False))), 128)

    def test_vim_tiny(self):
        config = vim.MambaConfig(192, 1, pscan=False, divide_output=False)
        self.check_whole(trained(vim.VMambaBlock(config)), 196)

    def test_decode_follows_prefill(self):
        block = trained(mamba.MambaBlock(mamba.MambaConfig(20, 1, d_state=5)))
        x = torch.randn(3, 12, 20).double()
        cache, theirs = (None, torch.zeros(3, 40, 3).double()), []
        for token in x.unbind(1):
            y, cache = block.step(token, cache)
            theirs.append(y)
        history, state = torch.zeros(3, 3, 40), torch.zeros(3, 5, 40)
        ours = [mix(block, part, "simd", history, state) for part in x.split([9, 1, 1, 1], dim=1)]
        self.check(torch.cat(ours, dim=1), torch.stack(theirs, dim=1))
        self.check(state.transpose(1, 2), cache[0])


if __name__ == "__main__":
    unittest.main()
