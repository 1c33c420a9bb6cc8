"""Each model on a device against itself in fp32 on the CPU. Imports nothing but torch and transformers."""

import subprocess
import sys
from copy import deepcopy

import pytest
import torch
from transformers import BertConfig, BertModel

from hsrnn_dist.hardware import ProductsInFp32, prefetched
from hsrnn_dist.models.bert_mtl import BertMTL
from hsrnn_dist.models.fused_encoder import runs_fused
from hsrnn_dist.models.generator import Generator
from hsrnn_dist.models.hsrnn import HSRNN

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
on_each_device = pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])
LENGTHS = torch.tensor([5, 1, 17, 17, 40, 3])


def bert(hidden=64, heads=2):
    sizes = {
        "hidden_size": hidden,
        "num_attention_heads": heads,
        "num_hidden_layers": 2,
        "intermediate_size": 128,
    }
    encoder = BertModel(BertConfig(vocab_size=50, initializer_range=0.1, **sizes))
    return BertMTL(encoder, 4, 0.1), {"tokens": torch.randint(50, (83,)), "lengths": LENGTHS}


def hsrnn():
    batch = {
        "words": torch.randint(50, (83,)),
        "sentence_lengths": LENGTHS,
        "document_lengths": torch.tensor([2, 4]),
    }
    return HSRNN(50, 16, 32, 4, 3, 1, 0.1), batch


def output_and_gradient(model, batch):
    output = model(**batch)
    gradients = torch.autograd.grad(output.square().sum(), list(model.parameters()))
    return output.detach().cpu(), torch.cat([part.float().flatten() for part in gradients]).cpu()


@on_each_device
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("make", [bert, hsrnn])
def test_outputs_and_gradients_match_fp32_on_the_cpu(device, dtype, make):
    torch.manual_seed(0)
    model, batch = make()
    placed, (on_device,) = deepcopy(model).to(device, dtype), prefetched(iter([batch]), torch.device(device))
    expected, found = output_and_gradient(model.eval(), batch), output_and_gradient(placed.eval(), on_device)
    torch.testing.assert_close(found[0], expected[0], atol=1e-4 if dtype == torch.float32 else 0.03, rtol=0)
    assert torch.cosine_similarity(found[1], expected[1], 0) > 0.99
    output, gradient = output_and_gradient(placed.train(), on_device)
    assert gradient.isfinite().all() and not torch.equal(output, found[0])


@on_each_device
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_the_generator_reconstructs_as_on_the_cpu_and_trains_transfer(device, dtype):
    torch.manual_seed(0)
    model = Generator(50, 16, 32, 8, 2, 0.1).eval()
    batch = {"words": torch.randint(50, (6, 40)), "lengths": LENGTHS, "labels": LENGTHS % 2}
    batch["temperature"] = torch.tensor(0.5)
    placed, (on_device,) = deepcopy(model).to(device, dtype), prefetched(iter([batch]), torch.device(device))
    with torch.no_grad():
        torch.testing.assert_close(placed(**on_device)[:, :2].cpu(), model(**batch)[:, :2], atol=0.03, rtol=0)
    output, gradient = output_and_gradient(placed.train(), on_device)
    assert gradient.isfinite().all() and (output > 0).all()


@needs_gpu
@pytest.mark.parametrize(("hidden", "heads", "dtype"), [(48, 3, torch.float16), (192, 3, torch.bfloat16)])
@pytest.mark.parametrize("lengths", [[1], [1, 1], [16, 2, 9], [32, 17, 1], [512, 64, 1, 65, 33, 129]])
def test_fused_scoring_matches_fp32_and_a_row_does_not_depend_on_its_batch(hidden, heads, dtype, lengths):
    torch.manual_seed(0)
    model, tokens = bert(hidden, heads)[0].eval(), torch.randint(50, (sum(lengths),))
    for parameter in model.parameters():  # Biases start at 0 and gains at 1, which would hide their misuse.
        parameter.data += 0.1 * torch.randn_like(parameter) * (parameter.ndim == 1)
    placed, tolerance = deepcopy(model).to("cuda", dtype), 0.04 if dtype == torch.bfloat16 else 0.004
    with torch.inference_mode():
        if not runs_fused(placed.encoder, placed.heads.weight):
            pytest.skip("needs Triton and a C compiler")
        together = placed(tokens.cuda(), torch.tensor(lengths).cuda())
        alone = [placed(row.cuda(), torch.tensor([len(row)]).cuda()) for row in tokens.split(lengths)]
        torch.testing.assert_close(
            together.cpu(), model(tokens, torch.tensor(lengths)), atol=tolerance, rtol=0
        )
        torch.testing.assert_close(together, torch.cat(alone), atol=tolerance, rtol=0)


@on_each_device
@pytest.mark.parametrize("make", [bert, hsrnn])
def test_emulated_bf16_rounds_about_as_much_as_the_devices_own(device, make):
    torch.manual_seed(0)
    model, batch = make()
    with torch.inference_mode():
        exact = model.eval()(**batch)
        with ProductsInFp32():
            emulated = model.bfloat16()(**batch)
        native = model.to(device)(**{name: part.to(device) for name, part in batch.items()}).cpu()
    assert 0.3 < (emulated - exact).norm() / (native - exact).norm() < 3


@on_each_device
def test_prefetching_keeps_every_batch_in_order(device):
    batches = prefetched(({"x": torch.full((1000,), number)} for number in range(20)), torch.device(device))
    assert [(batch["x"].device.type, int(batch["x"].sum())) for batch in batches] == [
        (device, 1000 * number) for number in range(20)
    ]


def test_the_benchmarks_need_neither_ray_nor_the_readers():
    program = "import sys, benchmarks.gpu; print({'ray', 'jieba', 'rjieba', 'omegaconf'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).splitlines()[-1] == "set()"
