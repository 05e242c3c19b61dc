"""Sentence embeddings from an ONNX model, for the profile `semantic`."""

import logging
from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tdtstream.core.errors import BadInput, Unavailable
from tdtstream.core.story import Story

TOKENS = 64
"""Only this many tokens of the title and text are embedded. The time for each story grows with it."""
_CHARACTERS_A_TOKEN = 16
_TOKENIZER, _WEIGHTS = "tokenizer.json", "onnx/model.onnx"
_REVISIONS = {
    "Xenova/all-MiniLM-L6-v2": "751bff37182d3f1213fa05d7196b954e230abad9",
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2": "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
}
"""Pinned revisions of the built-in profiles' models. Stored vectors are checked only by the model's name."""
_FASTER = {"Xenova/all-MiniLM-L6-v2": ("onnx/model_quantized.onnx", 96)}
"""Models that publish eight-bit weights: that file, which is three times as fast, and the tokens to embed."""

log = logging.getLogger("tdtstream")


def embed(model: str, stories: Sequence[Story]) -> NDArray[np.float32]:
    """Return a unit vector for each story. The model is a folder, or NAME@COMMIT on the hub, and is loaded once."""
    return np.array([_encoder(model).encode(story) for story in stories], np.float32)


class _Encoder:
    """Mean pooling over a transformer's last layer, as sentence-transformers does it."""

    def __init__(self, model: str) -> None:
        try:
            import onnxruntime
            import tokenizers  # noqa: F401
        except ImportError as error:
            raise Unavailable(
                f"this profile needs {error.name}: install the extra with pip install 'tdtstream[semantic]'"
            ) from None
        name, tokens = _FASTER.get(model, (_WEIGHTS, TOKENS))
        self._characters = _CHARACTERS_A_TOKEN * tokens
        weights, tokenizer = _file(model, name), _file(model, _TOKENIZER)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        try:
            self._tokenize = _tokenizing(tokenizer, tokens)
            self._session = onnxruntime.InferenceSession(weights, options, ["CPUExecutionProvider"])
        except Exception as error:  # neither library has a class of its own for a damaged file
            raise BadInput(f"embedding model {model!r}: {_first_line(error)}") from None
        self._inputs = [given.name for given in self._session.get_inputs()]

    def encode(self, story: Story) -> NDArray[np.float32]:
        """Embed one story alone, so that the result does not depend on the rest of its batch."""
        text = f"{story.title[: self._characters]}\n{story.text[: self._characters]}".strip()
        ids = np.array([self._tokenize(text).ids], np.int64)
        feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        states = self._session.run(None, {name: feed[name] for name in self._inputs})[0]
        pooled: NDArray[np.float32] = states[0].mean(axis=0)
        return pooled / np.linalg.norm(pooled)


_encoder = cache(_Encoder)


def _tokenizing(path: str, tokens: int) -> Callable[[str], Any]:
    """Load a tokenizer. Its API changed in tokenizers 1.0, and transformers pins many environments below that."""
    import tokenizers

    tokenizer = tokenizers.Tokenizer.from_file(path)
    if hasattr(tokenizer, "compile"):
        return partial(tokenizer.compile().encode, padding=None, truncation=tokenizers.Truncation(tokens))
    tokenizer.no_padding()
    tokenizer.enable_truncation(tokens)
    return partial(tokenizer.encode)


def _file(model: str, name: str) -> str:
    if Path(model).is_dir():
        if not Path(model, name).is_file():
            raise BadInput(f"embedding model {model!r}: the folder has no {name}")
        return str(Path(model, name))
    from huggingface_hub import hf_hub_download

    repository, _, revision = model.partition("@")
    revision = revision or _REVISIONS.get(repository, "")
    if not revision and name == _WEIGHTS:
        log.warning(
            f"embedding model {model!r} may change on the hub unnoticed: name a revision, as NAME@COMMIT"
        )
    try:
        return str(hf_hub_download(repository, name, revision=revision or None))
    except (OSError, ValueError) as error:
        raise Unavailable(
            f"embedding model {model!r} is no folder, and the hub did not give its {name}: {_first_line(error)}"
        ) from None


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0]
