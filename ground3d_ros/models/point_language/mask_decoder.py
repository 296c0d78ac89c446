"""From a phrase's state to a mask over superpoints. Modules are named as in the released checkpoints."""

import torch
from torch import Tensor, nn

HEADS = 8
MASK_THRESHOLD = 0.4
MOST_AGAINST_PRIOR = 0.5  # in log-odds


def projector(in_width: int, width: int, out_width: int) -> nn.Sequential:
    return nn.Sequential(
        nn.RMSNorm(in_width, eps=1e-6), nn.Linear(in_width, width), nn.GELU(), nn.Linear(width, out_width)
    )


class Attention(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.attn = nn.MultiheadAttention(width, HEADS)
        self.norm = nn.LayerNorm(width)

    def forward(self, queries: Tensor, memory: Tensor, blocked: Tensor) -> Tensor:
        return self.norm(queries + self.attn(queries, memory, memory, attn_mask=blocked, need_weights=False)[0])


class FeedForward(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.net = nn.Sequential(nn.Linear(width, 4 * width), nn.GELU(), nn.Identity(), nn.Linear(4 * width, width))
        self.norm = nn.LayerNorm(width)

    def forward(self, queries: Tensor) -> Tensor:
        return self.norm(queries + self.net(queries))


class MaskDecoder(nn.Module):
    def __init__(self, feature_width: int, state_width: int, width: int, layers: int) -> None:
        super().__init__()
        self.x_mask = nn.Sequential(nn.Linear(feature_width, width), nn.ReLU(), nn.Linear(width, width))
        self.input_proj = nn.Sequential(nn.Linear(feature_width, width), nn.LayerNorm(width), nn.ReLU())
        self.query_proj = projector(state_width, width, width)
        self.cross_attn_layers = nn.ModuleList(Attention(width) for _ in range(layers))
        self.self_attn_layers = nn.ModuleList(Attention(width) for _ in range(layers))
        self.ffn_layers = nn.ModuleList(FeedForward(width) for _ in range(layers))
        self.out_norm = nn.LayerNorm(width)

    def forward(
        self, phrase_states: Tensor, features: Tensor, mask_features: Tensor, prior: Tensor | None = None
    ) -> Tensor:
        """(layers + 1, phrases, superpoints) logits. The last are the answer; training also uses the others."""
        if not len(phrase_states):
            return features.new_zeros(len(self.ffn_layers) + 1, 0, len(features))
        queries, memory = self.query_proj(phrase_states), self.input_proj(features)
        others = ~torch.eye(len(queries), dtype=torch.bool, device=queries.device)

        def head(queries: Tensor) -> Tensor:
            own = self.out_norm(queries) @ mask_features.T
            # Shapes learnt in generated rooms may tip a hint. Unbounded, they overrule good ones in real rooms.
            return own if prior is None else prior + MOST_AGAINST_PRIOR * own.tanh()

        logits = [head(queries)]
        for look, keep, feed in zip(self.cross_attn_layers, self.self_attn_layers, self.ffn_layers, strict=True):
            outside = logits[-1] < 0
            queries = look(queries, memory, outside & ~outside.all(dim=1, keepdim=True))
            queries = feed(keep(queries, queries, others))
            logits.append(head(queries))
        return torch.stack(logits)
