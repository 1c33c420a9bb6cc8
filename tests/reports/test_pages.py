import re
from collections import Counter
from html.parser import HTMLParser

import numpy as np
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

import hsrnn_dist
from benchmarks.explanations import removal_effects
from hsrnn_dist.config.loading import load_config
from hsrnn_dist.corpora.selection import load_splits
from hsrnn_dist.labelling.folder import LabelFolder
from hsrnn_dist.labelling.report import write_report
from hsrnn_dist.reports.labels_report import drift, labels_report
from hsrnn_dist.reports.page import Bars, Chart, Heading, Hidden, Line, Table, html, markdown
from hsrnn_dist.reports.run_report import run_report
from hsrnn_dist.storage import Location
from hsrnn_dist.tasks.predictor import score_texts
from tests.support import CLASSIFIER, RANKER, ROOT, sample_rows

MARKUP = "\"'></td><script>alert(1)</script><img src=x> **a** [b](c) | &amp;"


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.text, self.visible, self.is_hidden = [], "", "", False
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, [name for name, _ in attributes]))
        self.is_hidden = {"details": True}.get(tag, self.is_hidden)
        assert dict(attributes).get("src", "data:").startswith("data:") and "href" not in dict(attributes)

    def handle_endtag(self, tag):
        self.is_hidden &= tag != "details"

    def handle_data(self, data):
        self.text += data
        self.visible += "" if self.is_hidden else data


def blocks_of(text):
    return [text, Heading(text), Table([text], [[text]]), Chart("<svg/>", text, "a.svg")]


@given(st.text(st.sampled_from(MARKUP), min_size=1) | st.just(MARKUP))
def test_markup_in_any_block_stays_text(text):
    def page(own):
        more = [Bars([own], [(own, [1], own)]), Hidden(own, own), Line([(own, 1)], 1)]
        return Page(html(own, blocks_of(own) + more))

    assert page(text).tags == page("plain").tags and page(text).text.count(text) >= 11


def test_markup_stays_text_in_markdown():
    ours, plain = (
        Page(MarkdownIt().enable("table").render(markdown(own, blocks_of(own)[:3]))) for own in (MARKUP, "x")
    )
    assert ours.tags == plain.tags and ours.text.count(MARKUP) == 5


@pytest.mark.parametrize(("name", "family"), [(CLASSIFIER, "bert_mtl"), (RANKER, "hsrnn")])
def test_a_runs_page_counts_every_row_and_hides_its_texts(name, family):
    (model,), rows = (
        hsrnn_dist.load(name).models,
        load_splits(load_config(ROOT / f"configs/sample/{family}.yaml")).validation,
    )
    scores = score_texts(model, texts := rows["text"].to_pylist())
    scores = {head: own[::-1] for head, own in scores.items()}  # So that there are mistakes.
    figures = model.task.measure(scores, model.task.targets(rows))
    history = [{"epoch": 1, "loss": 1, "validation": figures}]
    metrics = {"history": history, "best_epoch": 1, "rows": {"train": 1}, "validation": figures}
    page = Page(run_report("run", metrics, model.task, rows, scores))
    assert all(f"{head}, on {own['rows']} validation rows" in page.text for head, own in figures.items())
    assert all(
        f"{value:.3f}" in page.text
        for own in figures.values()
        for key, value in own.items()
        if key[:3] == "f1_"
    )
    assert any(text in page.text for text in texts) and not any(text in page.visible for text in texts)


def test_drift_needs_a_shift_that_is_both_large_and_sure():
    before = Counter(HOF=10_000, NOT=90_000)
    assert drift(Counter(HOF=200, NOT=800), before) == "Drift: HOF from 10% to 20%"
    assert not drift(Counter(HOF=2, NOT=8), before) and not drift(Counter(HOF=12_000, NOT=88_000), before)


def test_nights_add_up_their_runs_and_a_new_model_is_no_drift():
    def record(day, share, model="a"):
        return {
            "started": f"2027-01-{day:02}T02:00",
            "model_id": model,
            "files": {"labelled": 1, "unreadable": []},
            "rows_labelled": 1000,
            "rows_rejected": {"empty text": 3},
            "rows_null": {"hate": 0},
            "label_shares": {"hate": {"HOF": share, "NOT": 1 - share}},
        }

    records = [record(1, 0.1), record(1, 0.1), record(2, 0.3), record(3, 0.9, "b"), record(4, 0.9, "b")]
    text = Page(labels_report("out", records, {"hate": ["HOF", "NOT"]}, {})).text
    assert "2,000" in text and "6 empty text" in text and "Another model" in text
    assert text.count("Drift") == 1 and "HOF from 10% to 30%" in text


def test_a_label_folders_page_crosses_emotion_with_hate_and_spares_a_users_file(tmp_path):
    root, predictor = tmp_path, hsrnn_dist.load(RANKER, CLASSIFIER)
    folder, heads = LabelFolder(Location.of(root), lambda: None), predictor.heads
    counts = {"files": {"labelled": 1, "unreadable": []}, "rows_labelled": 9, "rows_rejected": {}}
    folder.write_json("runs/1Z.json", {"started": "2027", "model_id": "a", "label_shares": {}, **counts})
    (root / "labels").mkdir()
    for name in ("posts", "stories"):
        labels = predictor.table([row["text"] for row in sample_rows(name)[:9]])
        pq.write_table(labels, root / f"labels/{name}.parquet")
    for _ in range(2):  # The second time from its cache.
        write_report(folder, heads)
        table = Page((root / "report.html").read_text("utf-8")).text.split("emotion against hate")[1]
        assert sum(map(int, re.findall(r"(\d+) \(", table))) == 9
    (root / "report.html").write_text("mine")
    write_report(folder, heads)
    assert (root / "report.html").read_text() == "mine"


def test_explain_shows_the_text_as_typed_for_the_model_that_reads_it(hsrnn, refusal, tmp_path):
    command = (
        "explain",
        "--model",
        RANKER,
        "--model",
        CLASSIFIER,
        "--output",
        (page := tmp_path / "page.html"),
    )
    assert hsrnn(*command, text := f"what a lovely day {MARKUP}")[0] == 0
    assert Page(page.read_text("utf-8")).text.count(text) == 3
    assert hsrnn(*command, "今天很开心。明天下雨。")[0] == 0
    assert (
        "reader_emotion: " in page.read_text("utf-8") and page.read_text("utf-8").count('class="weight"') == 2
    )
    assert "not in it" in refusal(*command, "Привет")
    assert "up to 300" in refusal(*command, "word " * 301)
    page.write_text("mine")
    assert "exists" in refusal(*command, "hello")


def test_the_most_weighted_words_matter_more_than_random_ones():
    ranker, classifier = (hsrnn_dist.load(name, precision="fp32").models[0] for name in (RANKER, CLASSIFIER))
    chance = np.random.default_rng(0)
    for model, sample, head in ((ranker, "stories", "reader_emotion"), (classifier, "posts", "emotion")):
        texts = [row["text"] for row in sample_rows(sample)[::4]]
        weighted, random = np.mean([removal_effects(model, head, text, chance) for text in texts], 0)
        assert weighted > 1.5 * random
