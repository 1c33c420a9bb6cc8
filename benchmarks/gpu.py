"""Both models on a GPU: python -m benchmarks.gpu

It needs only torch and transformers, so the weights are random, and the texts random tokens of real lengths.
Without a GPU it runs small, only to show that it works.
"""

from functools import partial

import numpy as np
import torch
from transformers import BertConfig, BertModel

from benchmarks.ceilings import ceiling
from benchmarks.harness import Contender, Seat, compare, table
from benchmarks.padded_hsrnn import PaddedHSRNN
from hsrnn_dist.hardware import best_device, prefetched
from hsrnn_dist.models.bert_mtl import BertMTL
from hsrnn_dist.models.encoders import padded
from hsrnn_dist.models.hsrnn import HSRNN

DEVICE = best_device()
TWEETS, BATCH, SENTENCES = (16384, 1024, 2048) if DEVICE.type == "cuda" else (16, 8, 32)


def lengths_like(mean: float, count: int) -> torch.Tensor:
    return torch.from_numpy(np.random.default_rng(0).gamma(4, mean / 4, count).clip(3, 128).astype(np.int64))


def _label(ours: bool, seat: Seat) -> None:
    model = BertMTL(BertModel(BertConfig()), 6, 0).to(DEVICE, torch.bfloat16).eval()
    groups = lengths_like(31, TWEETS).sort().values.split(BATCH)
    batches = [
        {"tokens": torch.randint(1000, 30000, (int(group.sum()),)), "lengths": group} for group in groups
    ]
    if not ours:
        batches = [padded(model.encoder, **batch) for batch in batches]
    with torch.inference_mode():
        while True:
            for batch in prefetched(iter(batches), DEVICE):
                model(**batch) if ours else model.heads(model.encoder(**batch).pooler_output)
            seat.tick(TWEETS)


def _train(ours: bool, seat: Seat) -> None:
    model = HSRNN(20_000, 300, 300, 8, 7, 1, 0.3).to(DEVICE, torch.bfloat16)
    model, optimizer = (
        model if ours else PaddedHSRNN(model),
        torch.optim.AdamW(model.parameters(), fused=True),
    )
    lengths = lengths_like(20, SENTENCES)
    batch = torch.randint(20_000, (int(lengths.sum()),)), lengths, torch.full((SENTENCES // 16,), 16)
    while True:
        for _ in range(3):
            model(*(part.to(DEVICE) for part in batch)).square().mean().backward()
            optimizer.step()
            optimizer.zero_grad()
        seat.tick(3 * len(batch[0]))


def run() -> None:
    name = torch.cuda.get_device_name() if DEVICE.type == "cuda" else "a CPU"
    for title, unit, work, peer, operations in (
        (
            "BERT-base labelling",
            "Rows/s",
            _label,
            "Length-sorted transformers with SDPA",
            2 * 144 * 768**2 * 31,
        ),
        ("HSRNN training", "Words/s", _train, "The padded S-LSTM", 6 * 300**2 * (7 * 22 + 7)),
    ):
        contenders = [
            Contender("Ours", partial(work, True)),
            Contender(peer, partial(work, False)),
            ceiling("bf16"),
        ]
        table(f"{title} in bf16 on {name}", unit, compare(contenders, 3), operations)


if __name__ == "__main__":
    run()
