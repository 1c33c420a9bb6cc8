import torch
from hypothesis import given
from hypothesis import strategies as st

from hsrnn_dist.models.hsrnn import GAIN, HSRNN

HIDDEN = 4
documents = st.lists(st.lists(st.integers(0, 9), min_size=1, max_size=5), min_size=1, max_size=3)
batches = st.lists(documents, min_size=1, max_size=3)


def make_model(steps, window):
    torch.manual_seed(0)
    model = HSRNN(10, 3, HIDDEN, 5, steps, window, dropout=0).double()
    for parameter in model.parameters():
        torch.nn.init.normal_(parameter, std=0.7)
    model.document.encoder.U.data /= GAIN
    model.output.weight.data /= GAIN
    return model


def run(model, batch):
    sentences = [sentence for document in batch for sentence in document]
    words = [word for sentence in sentences for word in sentence]
    return model(*map(torch.tensor, (words, list(map(len, sentences)), list(map(len, batch)))))


def plain_slstm(cell, xs):
    """Equations 3-20, one word and one gate at a time."""
    W, U, V, b = (
        dict(zip("ilrfsou", p.split(HIDDEN), strict=True)) for p in (cell.W, cell.U, cell.V, cell.b)
    )
    A, d = (dict(zip("gof", p.split(HIDDEN), strict=True)) for p in (cell.A, cell.d))
    B = dict(zip("gof", [*cell.B.split(HIDDEN), cell.B_f], strict=True))
    zero = torch.zeros(HIDDEN, dtype=torch.float64)

    def at(states, j):
        return states[j] if 0 <= j < len(states) else zero

    h, c, q, c_q = [cell.h0] * len(xs), [zero] * len(xs), cell.h0, zero
    for _ in range(cell.steps):
        new_h, new_c = [], []
        for j, x in enumerate(xs):
            xi = torch.cat([at(h, j + offset) for offset in range(-cell.window, cell.window + 1)])
            a = {k: W[k] @ xi + U[k] @ x + V[k] @ q + b[k] for k in "ilrfsou"}
            i, left, r, f, s = torch.stack([a[k].sigmoid() for k in "ilrfs"]).softmax(0)
            new_c.append(left * at(c, j - 1) + f * c[j] + r * at(c, j + 1) + s * c_q + i * a["u"].tanh())
            new_h.append(a["o"].sigmoid() * new_c[j].tanh())
        mean = sum(h) / len(h)
        gamma, o = ((A[k] @ q + B[k] @ mean + d[k]).sigmoid() for k in "go")
        phis = [(A["f"] @ q + B["f"] @ h_j + d["f"]).sigmoid() for h_j in h]
        *phis, gamma = torch.stack([*phis, gamma]).softmax(0)
        c_q = gamma * c_q + sum(phi * c_j for phi, c_j in zip(phis, c, strict=True))
        h, c, q = new_h, new_c, o * c_q.tanh()
    return h, q


def plain_level(level, xs):
    """Equations 21-24."""
    h, q = plain_slstm(level.encoder, xs)
    keys = [(level.project.weight @ (h_j + q) + level.project.bias).tanh() for h_j in h]
    alphas = torch.stack([key @ level.context.weight[0] for key in keys]).softmax(0)
    return sum(alpha * h_j for alpha, h_j in zip(alphas, h, strict=True))


def plain_hsrnn(model, document):
    sentences = [plain_level(model.sentence, [model.embedding.weight[word] for word in s]) for s in document]
    whole = plain_level(model.document, [GAIN * sentence for sentence in sentences])
    return GAIN * model.output.weight @ whole + model.output.bias


@given(batches, st.integers(1, 4), st.integers(1, 2))
def test_outputs_and_gradients_match_a_plain_loop(batch, steps, window):
    model = make_model(steps, window)
    packed, plain = run(model, batch), torch.stack([plain_hsrnn(model, document) for document in batch])
    torch.testing.assert_close(packed, plain, atol=1e-12, rtol=1e-10)
    ours, theirs = (torch.autograd.grad(out.sin().sum(), list(model.parameters())) for out in (packed, plain))
    torch.testing.assert_close(ours, theirs, atol=1e-12, rtol=1e-9)


@given(batches, documents, batches)
def test_a_document_does_not_depend_on_its_batch(before, document, after):
    model = make_model(3, 2)
    together = run(model, [*before, document, *after])[len(before)]
    torch.testing.assert_close(together, run(model, [document])[0], atol=1e-12, rtol=0)


def test_bf16_stays_close_on_a_sequence_longer_than_it_can_count():
    model, document = make_model(3, 1), [[word % 10 for word in range(2000)]] + [[1, 2]] * 600
    exact = run(model, [document])
    torch.testing.assert_close(run(model.bfloat16(), [document]).double(), exact, atol=0.03, rtol=0)
