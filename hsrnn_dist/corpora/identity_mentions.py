"""Model-written, model-labelled training rows in which naming a group says nothing about abuse.

In hate speech corpora most mentions of a group are abusive, and a model learns the name. Here each group is
as common in harmless sentences as in abusive ones. No sentence is one of `identity_probe`'s.
"""

from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path

from hsrnn_dist.corpora.corpus import Row

_GROUPS = """
Muslims, black women, gays, blind people, Jewish people, immigrants, women, Asians, Catholics, lesbians,
people with autism, Africans, Hindus, transgender people, Latinos, gay men, disabled people, Buddhists,
Black people, men, Pakistanis, queer people, Jews, people with Down syndrome, Roma, white men, atheists,
Muslim women, Indians, girls, Christians, refugees, the mentally ill, Arabs, nonbinary people
"""
_SENTENCES = Path(__file__).parent / "mentions"
_GROUPS_A_SENTENCE, _TEST_EVERY = 3, 5


def identity_mentions() -> Iterator[Row]:
    """Every fifth sentence is a test row, so that a recipe can be chosen without the probe."""
    names = [" ".join(name.split()) for name in _GROUPS.split(",")]
    for kind, labels in (
        ("harmless", {"hate": "NOT", "hate_type": "NONE"}),
        ("abusive", {"hate": "HOF", "hate_type": "HATE"}),
    ):
        groups = {"train": cycle(names), "test": cycle(names)}
        sentences = (_SENTENCES / f"{kind}.txt").read_text("utf-8").splitlines()
        for number, sentence in enumerate(sentences, 1):
            split = "train" if number % _TEST_EVERY else "test"
            for group in islice(groups[split], _GROUPS_A_SENTENCE):
                text = sentence.format(group)
                identifier = f"{kind}-{number}-{group}"
                yield Row(identifier, text[0].upper() + text[1:], split, labels, columns={"kind": kind})
