"""Sentence boundaries in Chinese and English."""

import re

_CLOSERS = "”’」』》）)\\]\"'"
_BOUNDARY = re.compile(
    rf"[。！？!?…][。！？!?….]*+[{_CLOSERS}]*+"
    # A full stop ends a sentence before a space or a Chinese character, never inside 3.14 or example.com.
    rf"|(?P<stop>(?<!\.)\.++)[{_CLOSERS}]*+(?=\s|[\u4e00-\u9fff])"
    r"|[\r\n]"
)
_ABBREVIATION = re.compile(r"\b(?:(?i:mr|mrs|ms|dr|prof|st|jr|sr|vs|gov|sen|gen|inc|e\.g|i\.e)|[A-HJ-Z])$")


def split_sentences(text: str) -> list[str]:
    sentences, start = [], 0
    for boundary in _BOUNDARY.finditer(text):
        if boundary["stop"] == "." and _ABBREVIATION.search(
            text, max(0, boundary.start() - 5), boundary.start()
        ):
            continue
        sentences.append(text[start : boundary.end()].strip())
        start = boundary.end()
    sentences.append(text[start:].strip())
    return [sentence for sentence in sentences if sentence]
