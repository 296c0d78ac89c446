"""An image's features in one or two bytes each, which is how they are kept in memory, sent and saved."""

from typing import NamedTuple

import torch

from ground3d_ros.models.vision.loading import to_array
from ground3d_ros.types import Array


class Features(NamedTuple):
    steps: Array  # uint8 or int16
    scale: Array  # (2, ...) float32: each channel's lowest value, and its step

    @classmethod
    def of(cls, values: torch.Tensor, image_axes: tuple[int, int], kind: torch.dtype = torch.uint8) -> "Features":
        values = values.float()
        low = values.amin(image_axes, keepdim=True)
        step = (values.amax(image_axes, keepdim=True) - low).clamp(min=1e-6) / torch.iinfo(kind).max
        steps = ((values - low) / step).round().to(kind)
        return cls(steps.contiguous().cpu().numpy(), to_array(torch.stack([low, step])))

    def tensor(self, device: torch.device) -> torch.Tensor:
        low, step = torch.tensor(self.scale, device=device)
        return torch.addcmul(low, torch.tensor(self.steps, device=device).float(), step)
