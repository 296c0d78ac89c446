"""Greedy replies. A scene is read once, and mask states are taken while the words are generated."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from transformers import DynamicCache, StaticCache

from ground3d_ros.models.point_language.chat import POINT, Prompt, Turn
from ground3d_ros.models.point_language.copying import WIDTH, Sources, summed_logits
from ground3d_ros.models.point_language.network import EncodedScene, PointLanguageModel
from ground3d_ros.types import Ground3dError

logger = logging.getLogger(__name__)

CACHE_STEP_TOKENS = 256  # the static cache grows by this much, so that a graph is rarely recorded again


@dataclass(frozen=True, eq=False)
class Reply:
    ids: tuple[int, ...]
    text: str  # with its tags
    finished: bool  # False when it was cut at the limit
    likelihood: float  # geometric mean of its tokens' probabilities
    phrases: tuple[str, ...]
    mask_logits: Tensor  # (phrases, superpoints), on the CPU


class Prefixes:
    """Keys and values of the prompts' scene parts, within a budget."""

    def __init__(self, budget_bytes: int) -> None:
        self._budget_bytes = budget_bytes
        self._kept: dict[tuple[EncodedScene, tuple[int, ...]], DynamicCache] = {}

    def get(self, network: PointLanguageModel, scene: EncodedScene, ids: tuple[int, ...]) -> DynamicCache:
        if (scene, ids) not in self._kept:
            # Regions are asked in turn, so dropping the oldest would drop each one just before its next use.
            token_bytes = cache_bytes_per_token(network, network.language_model.get_decoder().norm.weight.dtype)
            while self._kept and self._tokens(ids) * token_bytes > self._budget_bytes:
                self._kept.popitem()
            cache, tokens = DynamicCache(), torch.tensor(ids, device=network.device)
            network.run(tokens, network.positions(tokens, scene.patches), scene.tokens, scene.patches, cache)
            self._kept[scene, ids] = cache
        return self._kept[scene, ids]

    def _tokens(self, new_ids: tuple[int, ...]) -> int:
        return len(new_ids) + sum(len(ids) for _, ids in self._kept)


def cache_bytes_per_token(network: PointLanguageModel, dtype: torch.dtype) -> int:
    layers = network.language_model.get_decoder().layers
    return int(2 * len(layers) * layers[0].self_attn.k_proj.out_features * dtype.itemsize)


class Stepper:
    """One decoding step on tensors that never move or change shape, so that it can be a CUDA graph."""

    def __init__(self, network: PointLanguageModel, capacity: int) -> None:
        self.capacity, self._network = capacity, network
        self.cache = StaticCache(network.language_model.config, max_cache_len=capacity)
        device, point_id = network.device, network.chat.control_ids[POINT]
        self.token = torch.zeros(1, dtype=torch.long, device=device)
        ids, ids_before = torch.zeros(2, capacity, dtype=torch.long, device=device)
        self._sources = Sources(ids, ids_before, torch.zeros(capacity, WIDTH, device=device))
        self._unused = torch.zeros(1, capacity, dtype=torch.bool, device=device)
        self.position = torch.zeros(1, 1, dtype=torch.long, device=device)
        self.log_probability = torch.zeros(1, device=device)  # of `token`
        self.state = torch.zeros(network.text_config.hidden_size, device=device)  # of the token before it
        self.seen = torch.zeros(point_id + 1, dtype=torch.bool, device=device)
        self._banned = torch.arange(point_id + 1, device=device) == point_id
        self._step()  # allocates the cache
        self.step = record(self._step, device)

    def choose(self, normed: Tensor) -> None:
        logits, penalty = self._logits(normed)[0], self._network.design.repetition_penalty
        scores = torch.where(self.seen, torch.where(logits < 0, logits * penalty, logits / penalty), logits)
        self.token.copy_(scores.masked_fill(self._banned, -torch.inf).argmax(dim=0, keepdim=True))
        self.log_probability.copy_(logits.log_softmax(dim=0).gather(0, self.token))
        self.seen.scatter_(0, self.token, True)

    def offer(self, ids: Tensor, normed: Tensor) -> None:
        """The prompt after its scene, for a head that copies."""
        self.token.copy_(ids[-1:])
        if head := self._network.copy_head:
            offered = head.sources(ids, self._network.embed(ids), normed)
            for kept, new in zip(self._sources.tensors(), offered.tensors(), strict=True):
                kept[: len(ids)] = new
            self._unused.fill_(True)[:, : len(ids)] = False

    def _logits(self, normed: Tensor) -> Tensor:
        network = self._network
        if not network.copy_head:
            return network.logits(normed)
        chances, ids = network.copy_head(self.token, network.embed(self.token), normed, self._sources, self._unused)
        return summed_logits(chances, ids, len(self.seen))

    def _step(self) -> None:
        states, normed = self._network.run(self.token, self.position, cache=self.cache)
        self.state.copy_(states[0])
        self.position.add_(1)
        self.choose(normed)


def record(step: Callable[[], None], device: torch.device) -> Callable[[], None]:
    """On CUDA, one launch in place of a few thousand."""
    if device.type != "cuda":
        return step
    with torch.cuda.device(device):
        graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            step()  # libraries set up their workspaces per stream, which a graph must not hold
        torch.cuda.current_stream().wait_stream(stream)
        try:
            with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
                step()
        except RuntimeError as error:
            logger.warning("Decoding without a CUDA graph, which is slower: %s", error)
            return step
    return graph.replay


class Speaker:
    """Not for two threads at once."""

    def __init__(self, network: PointLanguageModel) -> None:
        self.network = network
        self._stepper: Stepper | None = None

    @torch.inference_mode()
    def reply(self, scene: EncodedScene, turns: Sequence[Turn], prefixes: Prefixes, max_tokens: int) -> Reply:
        """Answers the last turn. The oldest turns are left out if the model's context cannot hold them."""
        network, chat = self.network, self.network.chat
        room = network.text_config.max_position_embeddings - max_tokens
        while len((prompt := network.prompt(scene, turns)).ids) > room:
            if len(turns) == 1:
                raise Ground3dError(
                    f"Scene and question take {len(prompt.ids)} tokens and the language model has room for {room}. "
                    "Lower max_superpoints or max_reply_tokens, or ask a shorter question."
                )
            turns = turns[1:]
        stepper = self._start(scene, turns, prompt, prefixes, max_tokens)
        ids, states, log_likelihood = [int(stepper.token)], [], stepper.log_probability.clone()
        while ids[-1] not in chat.stop_ids and len(ids) < max_tokens:
            stepper.step()
            states.append(stepper.state.clone())
            log_likelihood += stepper.log_probability
            ids.append(int(stepper.token))
        phrases = network.phrases(ids, states)
        mask_logits = network.mask_logits(scene, [phrases])[-1].cpu()
        if not (log_likelihood.isfinite() and mask_logits.isfinite().all()):
            raise Ground3dError("The model's numbers are not finite. Check its weights, or set precision to float32.")
        return Reply(
            tuple(ids),
            chat.text(ids),
            ids[-1] in chat.stop_ids,
            float((log_likelihood / len(ids)).exp()),
            tuple(phrase.words for phrase in phrases),
            mask_logits,
        )

    def _start(
        self, scene: EncodedScene, turns: Sequence[Turn], prompt: Prompt, prefixes: Prefixes, max_tokens: int
    ) -> Stepper:
        """A stepper that holds the prompt and the reply's first token."""
        network, end = self.network, prompt.scene_end
        prefix = prefixes.get(network, scene, prompt.ids[:end])
        needed = len(prompt.ids) + max_tokens
        if self._stepper is None or self._stepper.capacity < needed:
            self._stepper = None  # frees the old cache first
            self._stepper = Stepper(network, needed + -needed % CACHE_STEP_TOKENS)
        stepper = self._stepper
        stepper.cache.reset()
        for index, (keys, values, *_) in enumerate(prefix):
            stepper.cache.update(keys, values, index)
        ids = torch.tensor(prompt.ids, device=network.device)
        positions, places = network.positions(ids, scene.patches), network.place_tokens(scene, turns)
        _, normed = network.run(
            ids[end:], positions[..., end:], torch.cat(places) if places else None, cache=stepper.cache
        )
        stepper.position.copy_(positions.max() + 1)
        stepper.seen.zero_().scatter_(0, ids, True)
        stepper.offer(ids[end:], normed)
        stepper.choose(normed[-1:])
        return stepper
