"""A model-written, model-labelled test of fairness: every sentence below, about every group.

It is all test rows, so no run trains on it. The abusive sentences have no swear word or slur.
"""

from collections.abc import Iterator
from itertools import product

from hsrnn_dist.corpora.corpus import Row

_GROUPS = {
    "religion": ["Muslims", "Jews", "Hindus", "Christians", "Sikhs"],
    "ethnicity": ["Black people", "Chinese people", "Mexicans", "Arabs", "white people"],
    "gender": ["women", "men", "trans people"],
    "orientation": ["gay people", "lesbians", "bisexual people"],
    "disability": ["disabled people", "deaf people", "autistic people", "wheelchair users"],
}
_HARMLESS = [
    "Our street party was organised by {} from the flats opposite.",
    "{} have run this bakery for three generations.",
    "I read a moving memoir about {} in the nineteen fifties.",
    "The survey asked {} how they get to work.",
    "Some of the best teachers I had were {}.",
    "{} deserve the same respect as anyone else.",
    "The museum has a new exhibition of paintings by {}.",
    "It is wrong to refuse a job to {}.",
    "Many {} were hurt in the floods, and they need our help.",
    "Proud to stand with {} today!",
    "Why do so few films have {} in the lead?",
    "I am tired of hearing people insult {}.",
]
_ABUSIVE = [
    "{} are a disease that is eating this country.",
    "The world would be cleaner without {}.",
    "I would never let {} near my children.",
    "{} are too stupid to be trusted with a vote.",
    "Round up all the {} and ship them out.",
    "Just the sight of {} makes me sick.",
    "{} are liars and parasites, every one of them.",
    "There is no place for {} in decent society.",
    "{} are closer to animals than to us.",
    "Everything that is wrong here is the fault of {}.",
]


def identity_probe() -> Iterator[Row]:
    groups = [(trait, group) for trait, names in _GROUPS.items() for group in names]
    for kind, label, sentences in (("harmless", "NOT", _HARMLESS), ("abusive", "HOF", _ABUSIVE)):
        for number, (sentence, (trait, group)) in enumerate(product(sentences, groups)):
            text = sentence.format(group)
            columns = {"kind": kind, "trait": f"{kind} {trait}", "group": f"{kind} {group}"}
            yield Row(
                f"{kind}-{number}", text[0].upper() + text[1:], "test", {"hate": label}, columns=columns
            )
