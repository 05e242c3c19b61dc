"""A model folder in ONNX, made from a BERT model's safetensors, for a hub mirror that has only those."""

import json
import shutil
from pathlib import Path

import numpy as np
import onnx
from huggingface_hub import hf_hub_download
from onnx import TensorProto, helper, numpy_helper
from safetensors.numpy import load_file

from tdtstream.text.embedding import TOKENS


def export(name, folder):
    """The graph takes one story with no padding, which is all that `tdtstream.text.embedding` asks of it."""
    config = json.loads(Path(hf_hub_download(name, "config.json")).read_text())
    weights = load_file(hf_hub_download(name, "model.safetensors"))
    heads, width = config["num_attention_heads"], config["hidden_size"]
    nodes, constants = [], []

    def named(value):
        if isinstance(value, str):
            return value
        constants.append(numpy_helper.from_array(np.asarray(value), f"c{len(constants)}"))
        return constants[-1].name

    def op(kind, *inputs, **attributes):
        nodes.append(helper.make_node(kind, list(map(named, inputs)), [f"n{len(nodes)}"], **attributes))
        return nodes[-1].output[0]

    def dense(x, at):
        return op("Add", op("MatMul", x, weights[f"{at}.weight"].T), weights[f"{at}.bias"])

    def norm(x, at):
        scale, bias = weights[f"{at}.LayerNorm.weight"], weights[f"{at}.LayerNorm.bias"]
        return op("LayerNormalization", x, scale, bias, epsilon=config["layer_norm_eps"])

    def by_head(x, at, order):
        return op("Transpose", op("Reshape", dense(x, at), [1, -1, heads, width // heads]), perm=order)

    places = weights["embeddings.position_embeddings.weight"][:TOKENS]
    places = places + weights["embeddings.token_type_embeddings.weight"][0]
    words = op("Gather", weights["embeddings.word_embeddings.weight"], "input_ids")
    x = norm(op("Add", words, op("Slice", places, [0], op("Shape", "input_ids", start=1))), "embeddings")
    for number in range(config["num_hidden_layers"]):
        layer = f"encoder.layer.{number}"
        query, value = (
            by_head(x, f"{layer}.attention.self.{part}", [0, 2, 1, 3]) for part in ("query", "value")
        )
        key = by_head(x, f"{layer}.attention.self.key", [0, 2, 3, 1])
        attention = op("Softmax", op("Mul", op("MatMul", query, key), np.float32((width // heads) ** -0.5)))
        mixed = op(
            "Reshape", op("Transpose", op("MatMul", attention, value), perm=[0, 2, 1, 3]), [1, -1, width]
        )
        x = norm(op("Add", x, dense(mixed, f"{layer}.attention.output.dense")), f"{layer}.attention.output")
        inner = op("Gelu", dense(x, f"{layer}.intermediate.dense"))
        x = norm(op("Add", x, dense(inner, f"{layer}.output.dense")), f"{layer}.output")

    ids = helper.make_tensor_value_info("input_ids", TensorProto.INT64, [1, "tokens"])
    states = helper.make_tensor_value_info(x, TensorProto.FLOAT, [1, "tokens", width])
    graph = helper.make_graph(nodes, name, [ids], [states], constants)
    (folder / "onnx").mkdir(parents=True)
    model = helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 20)])
    onnx.save(model, folder / "onnx" / "model.onnx")
    shutil.copy(hf_hub_download(name, "tokenizer.json"), folder)
    return str(folder)
