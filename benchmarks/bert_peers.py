"""Our BERT-MTL weights, as other tools run them at their best."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from transformers import BertForSequenceClassification, PreTrainedTokenizerFast

from hsrnn_dist.hardware import has_instructions
from hsrnn_dist.tasks.base import batches_by_length
from hsrnn_dist.tasks.folder import load_model

# No usage reports. OpenVINO and NNCF send none if this import fails.
sys.modules["openvino_telemetry"] = None
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

Inputs = dict[str, np.ndarray]
HAS_INT8 = has_instructions("int8", torch.device("cpu"))


def export(model_folder: str, rows: Sequence[np.ndarray], folder: Path) -> None:
    """Writes the model for transformers, for ONNX Runtime in int8, and for OpenVINO in static int8."""
    import nncf
    import openvino
    from onnxruntime.quantization import quantize_dynamic
    from onnxruntime.transformers.optimizer import optimize_model

    model = load_model(model_folder)
    config = model.module.encoder.config
    config.num_labels = model.module.heads.out_features
    classifier = BertForSequenceClassification(config).eval()
    classifier.bert, classifier.classifier = model.module.encoder.float().eval(), model.module.heads.float()
    classifier.save_pretrained(folder / "hub")
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=model.task.subwords.tokenizer, pad_token="[PAD]")
    tokenizer.save_pretrained(folder / "hub")

    batches = [inputs for _, inputs in sorted_batches(rows, 512)]
    classifier.set_attn_implementation("eager")  # The form that both tools' fusions recognise.
    torch.onnx.export(
        classifier,
        tuple(map(torch.from_numpy, batches[0].values())),
        folder / "fp32.onnx",
        input_names=list(batches[0]),
        dynamic_axes={name: {0: "rows", 1: "tokens"} for name in batches[0]},
        dynamo=False,
    )
    fused = optimize_model(str(folder / "fp32.onnx"), "bert", config.num_attention_heads, config.hidden_size)
    fused.save_model_to_file(str(folder / "fused.onnx"))
    options = {"DefaultTensorType": 1}  # fp32, for the fused operators whose type ONNX cannot infer.
    # Without the instructions, weights of a full 8 bits overflow.
    quantize_dynamic(
        folder / "fused.onnx",
        folder / "int8.onnx",
        per_channel=True,
        reduce_range=not HAS_INT8,
        extra_options=options,
    )
    graph = openvino.Core().read_model(folder / "fp32.onnx")
    quantised = nncf.quantize(
        graph, nncf.Dataset(batches), model_type=nncf.ModelType.TRANSFORMER, subset_size=len(batches)
    )
    openvino.save_model(quantised, folder / "int8.xml")


def with_openvino(file: Path, threads: int) -> Callable[[Inputs], np.ndarray]:
    import openvino

    settings = {"INFERENCE_NUM_THREADS": threads, "PERFORMANCE_HINT": "LATENCY", "ENABLE_CPU_PINNING": False}
    compiled = openvino.Core().compile_model(file, "CPU", settings)
    return lambda inputs: compiled(inputs)[0]


def with_onnx_runtime(file: Path, threads: int) -> Callable[[Inputs], np.ndarray]:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(file, options)
    return lambda inputs: session.run(None, inputs)[0]


def sorted_batches(rows: Sequence[np.ndarray], budget: int) -> Iterator[tuple[list[int], Inputs]]:
    for batch in batches_by_length([len(row) for row in rows], budget):
        tokens = np.zeros((len(batch), len(rows[batch[-1]])), np.int64)
        for line, row in zip(tokens, batch, strict=True):
            line[: len(rows[row])] = rows[row]
        yield batch, {"input_ids": tokens, "attention_mask": (tokens > 0).astype(np.int64)}
