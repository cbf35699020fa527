"""Times published models beside the best CPU runtimes, once their results agree.

onnx: the exported file under fast math, beside ONNX Runtime and OpenVINO in f32.
torch: `torch.compile` with default options, beside eager PyTorch and Inductor with frozen weights.
"""

import argparse
import copy
import os
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import numpy as np
import torch
import transformers
from huggingface_hub import hf_hub_download
from tables import row, table
from versus_xla import Call, fastest

import eqsat

Model = tuple[Any, tuple[Any, ...]]  # a module or an ONNX file, and its inputs


def on_tensors(inner: Any, call: Callable[..., Any]) -> Any:
    """A module that takes and gives flat tensors."""
    module = type("Model", (torch.nn.Module,), {"forward": lambda m, *xs: call(m.inner, *xs)})()
    module.inner = inner
    return module.eval()


def encoder(name: str, x: Any, part: str = "base_model", **options: Any) -> Model:
    inner = getattr(transformers.AutoModel.from_pretrained(name), part)
    return on_tensors(inner, lambda model, x: model(x, **options).last_hidden_state), (x,)


def decoding(name: str, past: int) -> Model:
    """One token, with a cache of keys and values that grows."""

    def flat(cache: Any) -> list[Any]:
        return [x.contiguous() for layer in cache.layers for x in (layer.keys, layer.values)]

    def step(model: Any, token: Any, *cached: Any) -> tuple[Any, ...]:
        cache = transformers.DynamicCache()
        for layer in range(len(cached) // 2):
            cache.update(cached[2 * layer], cached[2 * layer + 1], layer)
        output = model(input_ids=token, past_key_values=cache, use_cache=True)
        return output.logits, *flat(output.past_key_values)

    inner = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32).eval()
    cache = inner(tokens(past), use_cache=True).past_key_values
    return on_tensors(inner, step), (tokens(1), *flat(cache))


def sentence(file: str, length: int) -> Model:
    ids = tokens(length)
    return hf_hub_download("Xenova/all-MiniLM-L6-v2", file), (ids, ids * 0 + 1, ids * 0)


def tokens(length: int) -> Any:
    return torch.randint(1000, 20000, (1, length))


def image() -> Any:
    return torch.randn(1, 3, 224, 224)


MODELS: dict[str, Callable[[], Model]] = {
    "ResNet-50": lambda: encoder("microsoft/resnet-50", image()),
    "Whisper tiny, encoder": lambda: encoder(
        "openai/whisper-tiny", torch.randn(1, 80, 3000) / 2, "encoder"
    ),
    "DistilGPT2, token 1,024": lambda: decoding("distilbert/distilgpt2", 1023),
    "MiniLM, 512 tokens": lambda: sentence("onnx/model.onnx", 512),
    "MiniLM in int8, 128 tokens": lambda: sentence("onnx/model_quantized.onnx", 128),
    "DINOv2 small": lambda: encoder("facebook/dinov2-small", image()),
    "wav2vec 2.0, 2 s": lambda: encoder("facebook/wav2vec2-base-960h", torch.randn(1, 32_000)),
    "DistilBERT, 128 tokens": lambda: encoder("distilbert/distilbert-base-uncased", tokens(128)),
    "SmolLM2 135M, token 512": lambda: decoding("HuggingFaceTB/SmolLM2-135M-Instruct", 511),
}


def onnx_contenders(source: Any, inputs: tuple[Any, ...], folder: Path) -> tuple[list[Call], float]:
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]  # it would use the network
    import onnxruntime
    import openvino

    path = source
    if not isinstance(source, str):
        torch.onnx.export(source, inputs, path := str(folder / "model.onnx"), verbose=False)
    session = onnxruntime.InferenceSession(path)
    feeds = {each.name: x.numpy() for each, x in zip(session.get_inputs(), inputs, strict=True)}
    shapes = {name: x.shape for name, x in feeds.items()}
    graph = (core := openvino.Core()).read_model(path)
    graph.reshape({name: list(shape) for name, shape in shapes.items()})
    options = {"INFERENCE_PRECISION_HINT": "f32", "PERFORMANCE_HINT": "LATENCY"}
    threads = {"INFERENCE_NUM_THREADS": os.cpu_count(), "ENABLE_CPU_PINNING": False}
    request = core.compile_model(graph, "CPU", options | threads).create_infer_request()
    start = time.perf_counter()
    program = eqsat.compile(module := eqsat.load(path, shapes=shapes), fast_math=True)
    seconds = time.perf_counter() - start
    return [
        partial(session.run, None, feeds),
        lambda: request.infer(feeds, share_inputs=True, share_outputs=True).to_tuple(),
        partial(eqsat.compile(module, optimize=False), *feeds.values()),
        partial(program, *feeds.values()),
    ], seconds


def torch_contenders(module: Any, inputs: tuple[Any, ...]) -> tuple[list[Call], float]:
    torch.compiler.reset()
    start, ours = time.perf_counter(), torch.compile(module, backend="eqsat")
    ours(*inputs)
    seconds = time.perf_counter() - start
    # Inductor would take views of the weights, which eqsat then could not watch.
    frozen = partial(torch.compile(copy.deepcopy(module)), *inputs)
    inductor = torch._inductor.config.patch(freezing=True)(frozen)
    without_rules = torch.compile(module, backend="eqsat", options={"rules": []})
    calls = [partial(each, *inputs) for each in (module, without_rules, ours)]
    return [calls[0], inductor, *calls[1:]], seconds


def speedups(name: str, calls: list[Call], seconds: float) -> list[float]:
    """Those of the last two calls over the faster of the first two."""
    results = [call() for call in calls]
    want, _, *ours = (np.asarray(x[0] if isinstance(x, tuple | list) else x) for x in results)
    tolerance = 0.1 if "int8" in name else 1e-3  # quantized activations amplify rounding
    for got in ours:
        np.testing.assert_allclose(got, want, 0, tolerance * np.abs(want).max())
    times = list(fastest({str(n): call for n, call in enumerate(calls)}, rest=0.06).values())
    ratios = [min(times[:2]) / each for each in times[2:]]
    peers = (f"{1e3 * each:.3g}" for each in times[:2])
    row(name, *peers, *(f"{ratio:.2f}" for ratio in ratios), f"{seconds:.1f}")
    return ratios


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mode", choices=["onnx", "torch"])
    is_onnx = parser.parse_args().mode == "onnx"
    torch.manual_seed(0)
    torch.set_grad_enabled(False)
    peers = ("ONNX Runtime", "OpenVINO") if is_onnx else ("Eager", "Inductor")
    table("Model", *(f"{peer}, ms" for peer in peers), "eqsat, no rules", "eqsat", "Build, s")
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        os.environ["EQSAT_CACHE_DIR"] = folder
        for name, make in MODELS.items():
            source, inputs = make()
            if is_onnx:
                rows.append(speedups(name, *onnx_contenders(source, inputs, Path(folder))))
            elif not isinstance(source, str):
                rows.append(speedups(name, *torch_contenders(source, inputs)))
    means = (f"{geometric_mean(column):.2f}" for column in zip(*rows, strict=True))
    row("**Geometric mean**", "", "", *means, "")


if __name__ == "__main__":
    main()
