"""Context for each superpoint: a learned frequency filter along the curves."""

import torch
from torch import Tensor, nn

WINDOW, STRIDE = 128, 64
HEADS = 8


def windowed_filter(sequences: Tensor, gates: Tensor) -> Tensor:
    """Filters (..., heads, channels, length) along its last axis with (heads, WINDOW / 2 + 1) gates."""
    length = sequences.shape[-1]
    hann = torch.hann_window(WINDOW, device=sequences.device)
    padded = nn.functional.pad(sequences, (STRIDE, STRIDE + -length % STRIDE))
    spectra = torch.fft.rfft(padded.unfold(-1, WINDOW, STRIDE) * hann)
    windows = torch.fft.irfft(spectra * gates[:, None, None]) * hann
    # With half overlap, every stretch is the end of one window and the start of the next.
    summed = windows[..., :-1, STRIDE:] + windows[..., 1:, :STRIDE]
    return (summed / (hann[STRIDE:] ** 2 + hann[:STRIDE] ** 2)).flatten(-2)[..., :length]


class Enhancer(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm, self.before, self.after = nn.LayerNorm(width), nn.Linear(width, width), nn.Linear(width, width)
        nn.init.zeros_(self.after.weight)
        nn.init.zeros_(self.after.bias)
        low_pass = torch.exp(-((torch.arange(WINDOW // 2 + 1) / 16) ** 2)) + 0.01
        self.raw_gates = nn.Parameter(low_pass.expm1().log().repeat(HEADS, 1))  # softplus keeps the gates positive

    def forward(self, features: Tensor, orders: Tensor) -> Tensor:
        """`features` is (M, width) and `orders` (curves, M)."""
        projected, gates = self.before(self.norm(features)), nn.functional.softplus(self.raw_gates)
        along_curves = projected.index_select(0, orders.flatten()).unflatten(0, orders.shape)
        filtered = windowed_filter(along_curves.mT.unflatten(1, (HEADS, -1)), gates).flatten(1, 2).mT.flatten(0, 1)
        context = torch.zeros_like(projected).index_add(0, orders.flatten(), filtered)
        return features + self.after(context / len(orders))
