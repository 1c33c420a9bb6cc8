"""Each published layout, on a few model-written rows."""

import json
from collections import Counter

import openpyxl
import pyarrow.parquet as pq
import pytest

from hsrnn_dist.config.loading import load_config
from hsrnn_dist.config.schema import Source
from hsrnn_dist.corpora.catalog import read_corpus
from hsrnn_dist.corpora.corpus import dicts, in_split
from hsrnn_dist.corpora.selection import load_splits
from hsrnn_dist.errors import UserError
from hsrnn_dist.storage import Location
from tests.support import ROOT

BLOG_EMOTIONS = ("Joy", "Hate", "Love", "Sorrow", "Anxiety", "Surprise", "Anger", "Expect")


def blog(joy, body):
    scores = "".join(f"<{name}>{joy if name == 'Joy' else 0}</{name}>" for name in BLOG_EMOTIONS)
    return (
        f'\ufeff<?xml version="1.0"?><document><title T="题"><Joy>0.9</Joy></title>{scores}{body}</document>'
    )


PARAGRAPH = '<paragraph><sentence S="好。"/><sentence S="很好。"/></paragraph>'
FILES = {
    "ren_cecps/a 1.xml": blog(0.5, PARAGRAPH),
    "ren_cecps/b.xml": blog(0, PARAGRAPH),
    "ren_cecps/c.xml": blog(0.25, ""),
    "sina2012/sinanews.test": "a\tTotal:10 感动:9 愤怒:1\t好 人\nb\tTotal:0 感动:0 愤怒:0\t坏 人\nbroken\n",
    "semeval2007/affectivetext_trial.xml": '<instance id="1">R&D &amp; more</instance>',
    "semeval2007/affectivetext_trial.emotions.gold": "1 0 0 0 90 0 5\n",
    "semeval2007/affectivetext_test.xml": '<instance id="2">Dull</instance>',
    "semeval2007/affectivetext_test.emotions.gold": "2 0 0 0 0 0 0\n",
    "tec/Jan9-2012-tweets-clean.txt": "1:\tsun\tand\x85sea #Joy \t:: joy\n1:\train \t:: sadness\n",
    "goemotions/labels.txt": "anger\nneutral",
    "goemotions/train.tsv": '"a ""b"""\t1\tx\n',
    "goemotions/dev.tsv": "c\t0,1\ty\n",
    "goemotions/test.tsv": "d\t0\tz\n",
    "hasoc2019/english_2019_1.tsv": "text_id\ttext\ttask_1\ttask_2\nt1\ta\tHOF\tPRFN\n",
    "hasoc2019/english_2019_2.tsv": "text_id\ttext\ttask_1\ttask_2\nt2\tb\tNOT\tNONE\n",
    "hasoc2021/en_Hasoc2021_train.csv": (
        ",_id,text,task_1,task_2\n0,p,a,HOF,PRFN\n1,q,b,NOT,NONE\n2,r,c,NOT,NONE\n"
    ),
    "hasoc2021/en_Hasoc2021_test_task1.csv": "_id,text\nx,d\ny,e\n",
    "hasoc2021/1A_English_actual_labels.csv": "id,label\ny,NOT\nx,HOF\n",
    "hasoc2021/1B_English_actual_labels.csv": "id,label\ny,NONE\nx,PRFN\n",
    "hs_emo/labels_HS-EMO.csv": ",_id,emotion\n0,p, s\n1,q,?\n2,r,\n",
    "davidson/labeled_data.csv": ',class,tweet\n0,1,"a\nb"\n1,2,c\n',
    "cold/train.csv": "\ufeff,split,topic,label,TEXT\n0,train,race,1,甲\n",
    "cold/dev.csv": "\ufeff,split,topic,label,TEXT\n0,train,race,0,乙\n",
    "cold/test.csv": "\ufeff,split,topic,label,TEXT\n0,test,race,0,丙\n",
}
RUDE, FINE = {"hate": "HOF", "hate_type": "PRFN"}, {"hate": "NOT", "hate_type": "NONE"}
ZERO = "all intensities are zero"
EXPECTED = {
    "ren_cecps": [("题\n好。很好。", None, ["Joy"]), ZERO, "no sentences"],
    "sina2012": [("好 人", None, ["感动"]), "no votes", "malformed row"],
    "semeval2007": [("R&D & more", "train", ["joy", "surprise"]), ZERO],
    "tec": [("sun\tand\x85sea", None, {"emotion": "joy"}), ("rain", None, {"emotion": "sadness"})],
    "goemotions": [
        ('a "b"', "train", {"emotion": "neutral"}),
        "several emotions",
        ("d", "test", {"emotion": "anger"}),
    ],
    "hasoc2019": [("a", "train", RUDE), ("b", "test", FINE)],
    "hasoc2020": [("train", "train", RUDE), ("test", "test", RUDE)],
    "hasoc2021": [
        ("a", "train", RUDE),
        ("b", "train", FINE),
        ("c", "train", FINE),
        ("d", "test", RUDE),
        ("e", "test", FINE),
    ],
    "hs_emo": [("a", "train", {**RUDE, "emotion": "surprise"}), "emotion unclear (?)", "no emotion"],
    "davidson": [("a\nb", None, {"hate": "HOF", "hate_type": "OFFN"}), ("c", None, FINE)],
    "cold": [
        ("甲", "train", {"hate": "HOF"}),
        ("乙", "validation", {"hate": "NOT"}),
        ("丙", "test", {"hate": "NOT"}),
    ],
}


@pytest.fixture(autouse=True)
def corpora(tmp_path, monkeypatch):
    for name, content in FILES.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(content, "utf-8")
    (tmp_path / "hasoc2020").mkdir()
    for split in ("train", "test"):
        book = openpyxl.Workbook()
        book.active.append(["text", "task1", "task2", "ID"])
        book.active.append([split, "HOF", "PRFN", "h1"])
        book.save(tmp_path / f"hasoc2020/hasoc_2020_en_{split}_new.xlsx")
    monkeypatch.setenv("HSRNN_DATA", str(tmp_path))


@pytest.mark.parametrize("name", EXPECTED)
def test_published_layouts(name):
    rows = read_corpus(Source(path=name)).to_pylist()
    found = [
        row["left_out"] or (row["text"], row["split"], dict(row["labels"]) or row["relevant"]) for row in rows
    ]
    assert found == EXPECTED[name]


def test_stats_total_all_rows_and_count_those_left_out(hsrnn):
    report = json.loads(hsrnn("corpus", "stats", "ren_cecps", "--json")[1])
    assert (report["rows"], report["usable"], report["left_out"]) == (3, 1, {ZERO: 1, "no sentences": 1})
    assert report["emotions"]["Joy"] == {"total": 0.75, "relevant": 1}
    assert "1 left out: no emotion" in hsrnn("corpus", "stats", "hs_emo")[1]


def test_a_users_table(tmp_path):
    (tmp_path / "own.csv").write_text("Body;Sad;Glad;Rude;Split\na;0,25;;1;Dev\nb;0;1;;\n")
    columns = {"labels": {"hate": "rude"}, "label_map": {"hate": {1: "HOF"}}, "intensities": ["sad", "glad"]}
    table = read_corpus(Source(path="own.csv", text_column="body", **columns))
    assert list(dicts(table, "strengths")) == [{"sad": 0.25, "glad": 0}, {"sad": 0, "glad": 1}]
    assert list(dicts(table, "labels")) == [{"hate": "HOF"}, {}]
    assert table["split"].to_pylist() == ["validation", None]


@pytest.mark.parametrize("cell", ["-1", "many", "nan", "1,234", "1.234"])
def test_doubtful_votes_are_refused(tmp_path, cell):
    (tmp_path / "own.csv").write_text(f"text;a;b\nhi;1;{cell}\n")
    with pytest.raises(UserError, match=f"row 0: '{cell}' in column 'b'"):
        read_corpus(Source(path="own.csv", votes=["a", "b"]))


def test_missing_corpora_are_named(refusal, monkeypatch, tmp_path):
    assert "did you mean 'hasoc2021'" in refusal("corpus", "stats", "hasoc_2021")
    (tmp_path / "cold/dev.csv").unlink()
    assert "dev.csv" in refusal("corpus", "stats", "cold")
    monkeypatch.delenv("HSRNN_DATA")
    assert "HSRNN_DATA" in refusal("corpus", "stats", "tec")


def test_a_supplement_only_trains_and_a_held_out_posts_sentences_stay_out(tmp_path):
    for n in range(20):
        body = "".join(f'<sentence S="第{n}篇{part}。"><Love>0.5</Love></sentence>' for part in "甲乙")
        (tmp_path / f"ren_cecps/{n}.xml").write_text(blog(0.5, f"<paragraph>{body}</paragraph>"), "utf-8")
    recipe = ROOT / "configs/hsrnn/blogs.yaml"
    splits, plain = (load_splits(load_config(recipe, keys)) for keys in ([], ["data.supplement=[]"]))
    assert (splits.main_train, splits.validation, splits.test) == (plain.train, plain.validation, plain.test)
    posts = {name for name in plain.train["id"].to_pylist() if name.isdigit()}
    assert set(splits.train["id"].to_pylist()) - set(plain.train["id"].to_pylist()) == {
        f"{name}:{n}" for name in posts for n in (0, 1)
    }


def test_a_supplements_test_rows_are_neither_trained_on_nor_tested():
    splits = load_splits(load_config(ROOT / "configs/sample/bert_mtl.yaml", ["data.supplement=cold"]))
    assert splits.train["text"].to_pylist()[-2:] == ["甲", "乙"]
    assert (len(splits.test), splits.left_out["a supplement's test row"]) == (0, 1)


def test_saved_sentences_are_all_there_and_name_their_post(hsrnn, refusal, place):
    command = "corpus", "save", "ren_cecps_sentences", "--output", f"{place}/new/texts.parquet"
    assert hsrnn(*command)[0] == 0
    file = Location.of(command[-1])
    rows = pq.read_table(file.path, filesystem=file.fs).to_pylist()
    assert [(row["id"], row["text"]) for row in rows[:2]] == [("a 1:0", "好。"), ("a 1:1", "很好。")]
    assert len(rows) == 4 and rows[0]["document"] == rows[1]["document"]
    assert "exists" in refusal(*command)


def test_identity_mentions_tie_no_group_to_abuse_and_share_no_phrase_with_the_probe():
    mentions, probe = (read_corpus(Source(path=f"identity_{name}")) for name in ("mentions", "probe"))
    trained = mentions.filter(in_split(mentions, "train"))["id"].to_pylist()
    counts = Counter((name.split("-")[0], name.split("-")[2]) for name in trained)
    assert len(counts) == 70 and len(set(counts.values())) == 1

    def phrases(table):
        texts = (text.lower().split() for text in table["text"].to_pylist())
        return {tuple(words[start : start + 4]) for words in texts for start in range(len(words) - 3)}

    assert not phrases(mentions) & phrases(probe)
