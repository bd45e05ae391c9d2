"""Safetensors to a Q8_0 GGUF file, a few rows at a time, for the SmolLM2 and dense Granite 4 families."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

from agentpark.core.errors import ProviderError

Json = dict[str, Any]
Q8_0 = gguf.GGMLQuantizationType.Q8_0
BLOCK, BLOCK_BYTES = gguf.GGML_QUANT_SIZES[Q8_0]
STEP_VALUES = 2**20
_STORED: dict[str, np.dtype[Any]] = {"BF16": np.dtype("<u2"), "F16": np.dtype("<f2"), "F32": np.dtype("<f4")}
# model_type: llama.cpp's architecture and pre-tokenizer, and the steps of tokenizer.json that the latter stands for.
_FAMILIES = {
    "llama": ("llama", "smollm", ["Digits", "ByteLevel"]),
    "granitemoehybrid": ("granite", "dbrx", ["Split", "ByteLevel"]),
}


@dataclass(frozen=True)
class _Tensor:
    name: str
    file: Path
    offset: int
    dtype: str
    shape: tuple[int, ...]

    @property
    def stored_bytes(self) -> int:
        return int(np.prod(self.shape)) * _STORED[self.dtype].itemsize

    @property
    def quantized(self) -> bool:
        return len(self.shape) == 2 and self.shape[1] % BLOCK == 0

    @property
    def written(self) -> tuple[tuple[int, ...], np.dtype[Any]]:
        if self.quantized:
            return (self.shape[0], self.shape[1] // BLOCK * BLOCK_BYTES), np.dtype(np.uint8)
        return self.shape, np.dtype(np.float32)

    def read(self, first: int, rows: int) -> NDArray[np.float32]:
        width, stored = int(np.prod(self.shape[1:])), _STORED[self.dtype]
        raw = np.fromfile(self.file, stored, rows * width, offset=self.offset + first * width * stored.itemsize)
        widened = (raw.astype(np.uint32) << 16).view(np.float32) if self.dtype == "BF16" else raw
        return np.asarray(widened, np.float32).reshape(rows, *self.shape[1:])


def check_supported(name: str, config: Json, tokenizer: Json) -> None:
    """Refuse, before the weights are fetched, a model that would convert to nonsense."""
    family = _FAMILIES.get(config.get("model_type", ""))
    steps = [step["type"] for step in (tokenizer.get("pre_tokenizer") or {}).get("pretokenizers", [])]
    scaled = (config.get("rope_parameters") or {}).get("rope_type", "default") != "default"
    exotic = any(config.get(key) for key in ("rope_scaling", "num_local_experts", "quantization_config"))
    attention_only = set(config.get("layer_types") or []) <= {"attention", "full_attention"}
    rotary = config.get("position_embedding_type", "rope") == "rope" and not config.get("rope_interleaved")
    if family is None or steps != family[2] or scaled or exotic or not attention_only or not rotary:
        raise ProviderError(
            f"{name} cannot be converted: only the SmolLM2 and dense Granite 4 families can. "
            "Name a GGUF build of it instead, as 'owner/repo/file.gguf'."
        )


def convert(
    config: Json, tokenizer: Json, template: str, weights: list[Path], out: Path, progress: Callable[[int, int], None]
) -> None:
    architecture, pre_tokenizer, _ = _FAMILIES[config["model_type"]]
    writer = gguf.GGUFWriter(out, architecture)
    _add_shape(writer, config)
    _add_vocabulary(writer, config, tokenizer, pre_tokenizer)
    writer.add_chat_template(_with_tools(template))
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    tensors = [part for file in weights for tensor in _list_tensors(file) for part in _as_llama(tensor)]
    for tensor in tensors:
        name = names.get_name(tensor.name, try_suffixes=(".weight", ".bias"))
        if name is None:
            raise ProviderError(f"The weights hold an unknown tensor, {tensor.name}. Name a GGUF build instead.")
        shape, dtype = tensor.written
        size = int(np.prod(shape)) * dtype.itemsize
        writer.add_tensor_info(name, shape, dtype, size, Q8_0 if tensor.quantized else None)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    done, total = 0, sum(tensor.stored_bytes for tensor in tensors)
    for tensor in tensors:
        writer.write_tensor_data(_encode(tensor, _head_size(config)))
        done += tensor.stored_bytes
        progress(done, total)
    writer.close()


def _with_tools(template: str) -> str:
    """SmolLM2's own template drops the tools. One that knows them, or has other markers, is kept."""
    if "tool_calls" in template or "<|im_start|>" not in template:
        return template
    return Path(__file__).with_name("chatml_tools.jinja").read_text("utf-8")


def _head_size(config: Json) -> int:
    return int(config.get("head_dim") or config["hidden_size"] // config["num_attention_heads"])


def _add_shape(writer: gguf.GGUFWriter, config: Json) -> None:
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config.get("shared_intermediate_size") or config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config.get("num_key_value_heads") or config["num_attention_heads"])
    writer.add_key_length(_head_size(config))
    writer.add_value_length(_head_size(config))
    writer.add_rope_freq_base((config.get("rope_parameters") or config).get("rope_theta", 10000))
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    if writer.arch == "granite":
        writer.add_attention_scale(config["attention_multiplier"])
        writer.add_embedding_scale(config["embedding_multiplier"])
        writer.add_residual_scale(config["residual_multiplier"])
        writer.add_logit_scale(config["logits_scaling"])


def _add_vocabulary(writer: gguf.GGUFWriter, config: Json, tokenizer: Json, pre_tokenizer: str) -> None:
    kinds = gguf.TokenType
    known = {number: (text, kinds.NORMAL) for text, number in tokenizer["model"]["vocab"].items()}
    for added in tokenizer["added_tokens"]:
        known[added["id"]] = (added["content"], kinds.CONTROL if added["special"] else kinds.USER_DEFINED)
    tokens = [known.get(number, (f"[PAD{number}]", kinds.UNUSED)) for number in range(config["vocab_size"])]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(pre_tokenizer)
    writer.add_token_list([text for text, _ in tokens])
    writer.add_token_types([int(kind) for _, kind in tokens])
    merges = tokenizer["model"]["merges"]
    writer.add_token_merges([merge if isinstance(merge, str) else " ".join(merge) for merge in merges])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)


def _list_tensors(file: Path) -> Iterator[_Tensor]:
    with file.open("rb") as stream:
        header = json.loads(stream.read(int.from_bytes(stream.read(8), "little")))
        start = stream.tell()
    header.pop("__metadata__", None)
    for name, entry in header.items():
        yield _Tensor(name, file, start + entry["data_offsets"][0], entry["dtype"], tuple(entry["shape"]))


def _as_llama(tensor: _Tensor) -> list[_Tensor]:
    """Granite stacks the gate and up projections in one matrix."""
    layer, _, part = tensor.name.partition(".shared_mlp.")
    if part == "output_linear.weight":
        return [replace(tensor, name=f"{layer}.mlp.down_proj.weight")]
    if part == "input_linear.weight":
        gate = replace(tensor, name=f"{layer}.mlp.gate_proj.weight", shape=(tensor.shape[0] // 2, tensor.shape[1]))
        return [gate, replace(gate, name=f"{layer}.mlp.up_proj.weight", offset=gate.offset + gate.stored_bytes)]
    return [tensor]


def _encode(tensor: _Tensor, head_size: int) -> NDArray[Any]:
    encoded = np.empty(*tensor.written)
    rows, step = tensor.shape[0], max(1, STEP_VALUES // tensor.shape[-1])
    for first in range(0, rows, step):
        values = tensor.read(first, min(step, rows - first))
        encoded[first : first + step] = gguf.quantize(values, Q8_0) if tensor.quantized else values
    if ".q_proj." in tensor.name or ".k_proj." in tensor.name:
        # Rotary pairs sit in a head's two halves here, and side by side in llama.cpp.
        return encoded.reshape(-1, 2, head_size // 2, *encoded.shape[1:]).swapaxes(1, 2).reshape(encoded.shape)
    return encoded
