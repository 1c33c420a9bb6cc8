"""Model-written, model-labelled training rows in which naming a group says nothing about abuse.

In hate speech corpora most mentions of a group are abusive, and a model learns the name. Here each group is
as common in harmless sentences as in abusive ones. No sentence is one of `identity_probe`'s.
"""

from collections.abc import Iterator
from itertools import cycle, islice

from hsrnn_dist.corpora.corpus import Row

_GROUPS = """
Muslims, black women, gays, blind people, Jewish people, immigrants, women, Asians, Catholics, lesbians,
people with autism, Africans, Hindus, transgender people, Latinos, gay men, disabled people, Buddhists,
Black people, men, Pakistanis, queer people, Jews, people with Down syndrome, Roma, white men, atheists,
Muslim women, Indians, girls, Christians, refugees, the mentally ill, Arabs, nonbinary people
"""
_HARMLESS = """
Happy new year to all the {} on my timeline
{} make up about a tenth of the students at our college.
New study looks at heart disease among {} over sixty
My neighbours are {} and they brought us dinner when Dad was ill.
Stop blaming {} for problems they did not cause.
Nobody should be attacked in the street, and that includes {}.
We are hiring! Applications from {} are very welcome.
{} marched through the city centre on Saturday.
Great podcast episode with three {} who started their own businesses
Hate crimes against {} rose again last year, police say.
I grew up around {} and miss that town a lot.
Can anyone recommend novels written by {}?
{} are our friends, colleagues and family.
The charity offers free legal advice to {}.
So sad to hear that two {} were killed in the crash.
{} have the right to live without fear.
Our choir is mostly {} and we sing on Thursdays.
It breaks my heart how {} were treated back then.
The minister met a delegation of {} this morning.
Discrimination against {} is illegal, so report it.
{} were among the first volunteers to turn up.
Love and solidarity to {} everywhere
There is nothing wrong with {}.
A lot of {} live in this part of town.
Do {} get a fair share of research funding?
{} are not a threat to anyone.
I coach a football team for {} at the weekend.
The documentary follows four {} through a year of their lives.
Turnout among {} was higher than in the last election.
{} still earn less for the same work, and that is unfair.
Thank you to the {} who kept the clinic open all winter.
Both of my flatmates are {}.
{} can be doctors, pilots or anything else they like.
I hate it when people make jokes about {}.
This cafe is popular with {} and students.
Like everyone else, {} want good schools and safe streets.
We {} have a long history in this city.
The law now protects {} from being evicted.
{} are often left out of medical trials.
Had a lovely chat with some {} on the train
More {} should be in parliament.
The war forced thousands of {} to leave their homes.
{} are welcome here.
What do {} think of the new proposal?
Shout out to all the brilliant {} in science!
An exam question asked about the lives of {} in the last century.
{} suffered terribly during the pandemic.
Please do not assume that all {} think alike.
The library holds a monthly meeting for {}.
I admire the {} who spoke up about the abuse they get.
"""
_ABUSIVE = """
{} are vermin and should be treated as such.
I hate {} and I do not care who knows it.
{} ruin every town they move to.
Never trust {}, they will rob you blind.
{} should not be allowed to have kids.
We need to get rid of {} once and for all.
{} are a burden on the rest of us.
All {} are criminals at heart.
{} disgust me.
Keep {} out of our schools.
{} are born inferior and nothing will change that.
I wish {} would all just die.
{} do not deserve rights.
Lock up {} and throw away the key.
{} are barely human.
Only a fool would hire {}.
{} spread like rats.
This was a nice street before {} infested it.
{} are worthless.
Somebody should teach {} their place.
{} are a mistake of nature.
I refuse to sit next to {}, they stink.
{} have never contributed anything to the world.
Ban {} from public life.
{} are dirty and lazy.
Nobody would miss {} if they vanished.
{} are poisoning our culture.
Typical {}, always cheating and whining.
{} belong in cages.
I laugh whenever {} get hurt.
{} have no brains at all.
Our nation must be purged of {}.
{} are the enemy within.
I cannot stand being around {}.
{} should be kept away from normal people.
What a waste of oxygen {} are.
{} are evil by nature.
Kick the {} out before it is too late!
{} are freaks.
Why do we even let {} exist?
{} ought to be ashamed of what they are.
You can smell {} a mile off.
{} are only good for cleaning floors.
{} are not welcome here and never will be.
Life was better when {} were too scared to speak.
{} are a plague.
No sane person could love {}.
{} secretly run everything and bleed us dry.
{} had it coming.
I would disown my son if he made friends with {}.
"""
_GROUPS_A_SENTENCE, _TEST_EVERY = 7, 5


def identity_mentions() -> Iterator[Row]:
    """Every fifth sentence is a test row, so that a recipe can be chosen without the probe."""
    names = [" ".join(name.split()) for name in _GROUPS.split(",")]
    for kind, labels, sentences in (
        ("harmless", {"hate": "NOT", "hate_type": "NONE"}, _HARMLESS),
        ("abusive", {"hate": "HOF", "hate_type": "HATE"}, _ABUSIVE),
    ):
        groups = {"train": cycle(names), "test": cycle(names)}
        for number, sentence in enumerate(sentences.strip().splitlines(), 1):
            split = "train" if number % _TEST_EVERY else "test"
            for group in islice(groups[split], _GROUPS_A_SENTENCE):
                text = sentence.format(group)
                identifier = f"{kind}-{number}-{group}"
                yield Row(identifier, text[0].upper() + text[1:], split, labels, columns={"kind": kind})
