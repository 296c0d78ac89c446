"""A head that says a few hundred words of its own and copies all others from the question (See et al., ACL 2017).

The first layers of a language model cannot repeat a noun, and its own head costs more than they do.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import torch
from torch import Tensor, nn

WIDTH, HEADS = 128, 4
OWN_WORDS = 768
BEHIND = 2  # a token is known by itself and by this many before it
FREE = -1


@dataclass(frozen=True, eq=False)
class Sources:
    """The tokens that may be copied."""

    ids: Tensor  # (L,)
    ids_before: Tensor  # (L,)
    keys: Tensor  # (L, WIDTH)

    def tensors(self) -> tuple[Tensor, Tensor, Tensor]:
        return self.ids, self.ids_before, self.keys


class CopyHead(nn.Module):
    own_ids: Tensor

    def __init__(self, state_width: int) -> None:
        super().__init__()
        self.register_buffer("own_ids", torch.full((OWN_WORDS,), float(FREE)))  # checkpoints are read as floats
        self.source_in = nn.Sequential(nn.Linear((BEHIND + 2) * state_width, WIDTH), nn.GELU(), nn.LayerNorm(WIDTH))
        self.state_in = nn.Sequential(nn.Linear(2 * state_width, WIDTH), nn.LayerNorm(WIDTH))
        self.look, self.norm = nn.MultiheadAttention(WIDTH, HEADS), nn.LayerNorm(WIDTH)
        self.feed = nn.Sequential(nn.Linear(WIDTH, 2 * WIDTH), nn.GELU(), nn.Linear(2 * WIDTH, WIDTH))
        self.say, self.point, self.follow = nn.Linear(WIDTH, OWN_WORDS), nn.Linear(WIDTH, WIDTH), nn.Linear(WIDTH, 1)

    def learn_words(self, ids: Iterable[int]) -> None:
        """Takes those that are new, for as long as there is room."""
        known = [token for token in self.own_ids.long().tolist() if token != FREE]
        words = list(dict.fromkeys([*known, *ids]))[:OWN_WORDS]
        self.own_ids[: len(words)] = torch.tensor(words)

    def sources(self, ids: Tensor, embedded: Tensor, normed: Tensor) -> Sources:
        padded = nn.functional.pad(_unit(embedded), (0, 0, BEHIND, 0))
        window = [padded[shift : shift + len(ids)] for shift in range(BEHIND + 1)]
        ids_before = nn.functional.pad(ids[:-1], (1, 0), value=FREE)
        return Sources(ids, ids_before, self.source_in(torch.cat([_unit(normed), *window], dim=1)))

    def forward(
        self, ids: Tensor, embedded: Tensor, normed: Tensor, sources: Sources, hidden: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The chances (R, C) of what follows each of R tokens, and the C ids, which may repeat.

        `hidden` is (R, L): the sources that a token may not see.
        """
        states, keys = self.state_in(torch.cat([_unit(normed), _unit(embedded)], dim=1)), sources.keys
        states = self.norm(states + self.look(states, keys, keys, attn_mask=hidden, need_weights=False)[0])
        states = states + self.feed(states)
        goes_on = ids[:, None] == sources.ids_before
        pointed = self.point(states) @ keys.T / WIDTH**0.5 + (self.follow(states) + 4) * goes_on
        said = self.say(states).masked_fill(self.own_ids == FREE, -torch.inf)
        chances = torch.cat([said, pointed.masked_fill(hidden, -torch.inf)], dim=1).softmax(dim=1)
        return chances, torch.cat([self.own_ids.long().clamp(min=0), sources.ids])


def summed_logits(chances: Tensor, columns: Tensor, count: int) -> Tensor:
    """(R, count), where each of the chances goes to its column."""
    return (chances.new_zeros(len(chances), count).index_add(1, columns, chances) + 1e-12).log()


def _unit(rows: Tensor) -> Tensor:
    """Of a length at which a fresh linear layer learns quickly, and not too quickly."""
    return 8 * nn.functional.normalize(rows.float(), dim=-1)
