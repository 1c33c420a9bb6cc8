import hashlib
import threading
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from hsrnn_dist.corpora import download

CONTENT = b",class,tweet\n0,1,a\n1,2,b\n"


@pytest.fixture
def fetch(tmp_path, monkeypatch, hsrnn):
    """Runs the command against a local server, whose file is `fetch.served`."""
    corpus = replace(
        download.OPEN["davidson"], checksums={"labeled_data.csv": hashlib.sha256(CONTENT).hexdigest()}
    )
    monkeypatch.setattr(download, "OPEN", {"davidson": corpus})
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path / "server")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        run = partial(hsrnn, "corpus", "download", "--mirror", f"http://127.0.0.1:{server.server_port}")
        run.served = tmp_path / "server" / corpus.path / "labeled_data.csv"
        run.served.parent.mkdir(parents=True)
        run.served.write_bytes(CONTENT)
        yield run
        server.shutdown()


def test_a_downloaded_corpus_is_found_by_name_and_not_fetched_twice(fetch, hsrnn):
    status, printed, _ = fetch()
    assert status == 0 and "Davidson et al. 2017" in printed
    assert "2 usable" in hsrnn("corpus", "stats", "davidson")[1]
    fetch.served.unlink()
    assert fetch("davidson")[0] == 0


def test_a_wrong_or_missing_file_leaves_nothing_behind(fetch, tmp_path):
    fetch.served.write_bytes(CONTENT[:-3])
    status, _, said = fetch()
    assert status == 1 and "does not match its checksum" in said
    fetch.served.unlink()
    status, _, said = fetch()
    assert status == 1 and "error: cannot download" in said
    assert not list(tmp_path.glob("hsrnn/corpora/*/*"))


def test_a_users_own_file_is_kept_and_other_corpora_are_refused(fetch, tmp_path, monkeypatch):
    monkeypatch.setenv("HSRNN_DATA", str(tmp_path))
    (tmp_path / "davidson").mkdir()
    (own := tmp_path / "davidson/labeled_data.csv").write_text("edited")
    assert "move it away" in fetch()[2] and own.read_text() == "edited"
    assert "from its authors" in fetch("hasoc2021")[2]
