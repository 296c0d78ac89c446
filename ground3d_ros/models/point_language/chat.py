"""A dialogue as token ids. What a user types is only ever text."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from tokenizers import Tokenizer

from ground3d_ros.models.point_language.design import Design
from ground3d_ros.types import Ground3dError

# They take the ids after the tokenizer's last, in this order.
OPEN, CLOSE, SEG, NAME, SENTENCE, POINT = ADDED_TOKENS = ("<p>", "</p>", "<SEG>", "<name>", "<sentence>", "<|point|>")
REPLY_TAGS = re.compile(f"({OPEN}|{CLOSE}|{SEG})")
# Stands for a question or a reply while the trusted text around it is split into tokens.
SLOT = re.compile("\0([QR])([0-9]+)\0")
# Qwen's format with no system turn. An earlier reply is closed twice, as in Ground3D-LMM's evaluation.
PLAIN_CHATML = (
    "{% for message in messages %}{{ '<|im_start|>' + message.role + '\n' + message.content + '<|im_end|>' }}"
    "{% if message.role == 'assistant' and add_generation_prompt %}<|im_end|>{% endif %}{{ '\n' }}{% endfor %}"
    "{% if add_generation_prompt %}{{ '<|im_start|>assistant\n' }}{% endif %}"
)


@dataclass(frozen=True)
class Turn:
    question: str
    reply: str | None = None  # with its tags; None for the turn that is to be answered
    place: tuple[float, float, float] | None = None


@dataclass(frozen=True)
class Prompt:
    ids: tuple[int, ...]
    scene_end: int  # the ids before this do not depend on the questions
    replies: tuple[range, ...]  # where each given reply lies, with the token that closes it


class Chat:
    def __init__(self, tokenizer: Any, design: Design) -> None:
        if not (design.plain_chatml or tokenizer.chat_template):
            raise Ground3dError(f"{tokenizer.name_or_path} has no chat template. Use an instruction-tuned model.")
        self._tokenizer, self._design = tokenizer, design
        self.first_added_id = len(tokenizer)
        self.control_ids: dict[str, int] = tokenizer.get_added_vocab() | {
            token: self.first_added_id + offset for offset, token in enumerate(ADDED_TOKENS)
        }
        self.stop_ids = {tokenizer.eos_token_id, tokenizer.pad_token_id} - {None}
        longest_first = sorted(self.control_ids, key=len, reverse=True)
        self._control = re.compile(f"({'|'.join(map(re.escape, longest_first))})")
        # A copy that knows no added token: `split_special_tokens` would still honour those like Qwen's <think>.
        plain = json.loads(tokenizer.backend_tokenizer.to_str())
        self._plain = Tokenizer.from_str(json.dumps(plain | {"added_tokens": [], "truncation": None, "padding": None}))

    def prompt(self, turns: Sequence[Turn], scene_tokens: int, image_tokens: Sequence[int] = ()) -> Prompt:
        ids: list[int] = []
        replies = []
        for index, piece in enumerate(self._control.split(self._render(turns, scene_tokens, image_tokens))):
            if index % 2:
                ids.append(self.control_ids[piece])
                continue
            # A question is encoded together with the text around it, as the model saw it in training.
            text, *slots = SLOT.split(piece)
            for kind, number, after in zip(slots[::3], slots[1::3], slots[2::3], strict=True):
                turn = turns[int(number)]
                if kind == "Q":
                    text += turn.question + after
                    continue
                ids += self._encode(text)
                reply = self.encode_reply(turn.reply or "")
                replies.append(range(len(ids), len(ids) + len(reply) + 1))
                ids += reply
                text = after
            ids += self._encode(text)
        return Prompt(tuple(ids), ids.index(self.control_ids[POINT]) + scene_tokens, tuple(replies))

    def text(self, ids: Sequence[int]) -> str:
        """With the tags, and without the closing token."""
        spoken = (token for token in ids if token not in self.stop_ids)
        return "".join(
            "".join(ADDED_TOKENS[token - self.first_added_id] for token in run)
            if is_added
            else self._tokenizer.decode(list(run), clean_up_tokenization_spaces=False)
            for is_added, run in groupby(spoken, lambda token: token >= self.first_added_id)
        )

    def phrases(self, reply_ids: Sequence[int]) -> list[slice]:
        """What lies between each <p> and the first free </p> after it. Empty and unclosed phrases are left out."""
        opened, found = [], []
        for index, token in enumerate(reply_ids):
            if token == self.control_ids[OPEN]:
                opened.append(index + 1)
            elif token == self.control_ids[CLOSE] and opened:
                found.append(slice(opened.pop(0), index))
        return [phrase for phrase in found if phrase.start < phrase.stop]

    def _render(self, turns: Sequence[Turn], scene_tokens: int, image_tokens: Sequence[int]) -> str:
        design, messages = self._design, []
        for number, turn in enumerate(turns):
            content = f"{POINT if turn.place else ''}\0Q{number}\0{design.question_suffix}"
            if number == 0:
                opening = design.dialogue_prompt if len(turns) > 1 and design.dialogue_prompt else design.prompt
                images = "".join(f"<|vision_start|>{'<|image_pad|>' * count}<|vision_end|>" for count in image_tokens)
                content = images + opening.replace("{point}", POINT * scene_tokens).replace("{question}", content)
            messages.append({"role": "user", "content": content})
            if turn.reply is not None:
                messages.append({"role": "assistant", "content": f"\0R{number}\0"})
        return str(
            self._tokenizer.apply_chat_template(
                messages,
                chat_template=PLAIN_CHATML if design.plain_chatml else None,
                add_generation_prompt=turns[-1].reply is None,
                tokenize=False,
            )
        )

    def _encode(self, text: str) -> list[int]:
        return self._plain.encode(text, add_special_tokens=False).ids if text else []

    def encode_reply(self, reply: str) -> list[int]:
        """A reply may repeat a user's words, so only its phrase tags count as tokens."""
        if self._design.language_layers:  # a word can be copied only together with the space before it
            reply = reply.replace(f" {OPEN}", f"{OPEN} ")
        return [
            token
            for index, piece in enumerate(REPLY_TAGS.split(reply))
            for token in ([self.control_ids[piece]] if index % 2 else self._encode(piece))
        ]


def without_tags(reply: str) -> str:
    return REPLY_TAGS.sub("", reply).strip()
