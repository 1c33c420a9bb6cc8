"""Each model on a device against itself in fp32 on the CPU. Imports nothing but torch and transformers."""

import subprocess
import sys
from copy import deepcopy

import pytest
import torch
from transformers import BertConfig, BertModel

from hsrnn_dist.hardware import prefetched
from hsrnn_dist.models.bert_mtl import BertMTL
from hsrnn_dist.models.hsrnn import HSRNN

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
on_each_device = pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])
LENGTHS = torch.tensor([5, 1, 17, 17, 40, 3])


def bert():
    sizes = {"hidden_size": 64, "num_attention_heads": 2, "num_hidden_layers": 2, "intermediate_size": 128}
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
def test_prefetching_keeps_every_batch_in_order(device):
    batches = prefetched(({"x": torch.full((1000,), number)} for number in range(20)), torch.device(device))
    assert [(batch["x"].device.type, int(batch["x"].sum())) for batch in batches] == [
        (device, 1000 * number) for number in range(20)
    ]


def test_the_benchmarks_need_neither_ray_nor_the_readers():
    program = "import sys, benchmarks.gpu; print({'ray', 'jieba', 'rjieba', 'omegaconf'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).splitlines()[-1] == "set()"
