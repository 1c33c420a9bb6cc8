"""Clean-up of social media posts."""

import html
import re

# With its semicolon only: html.unescape alone reads "this&nothing" as "this¬hing".
_ENTITY = re.compile(r"&(?:amp;)*(#?\w{1,10};)")
_LINK = re.compile(r"(?:https?://|\bwww\.)[!-~]+", re.IGNORECASE)
_MENTIONS = re.compile(r"(?<![A-Za-z0-9_])@[A-Za-z0-9_]+(?:\s+@[A-Za-z0-9_]+)*")


def clean_post(text: str, mention: str = "@user", link: str = "http") -> str:
    """Decode entities, and replace each link and each run of mentions by a placeholder."""
    text = _ENTITY.sub(lambda entity: html.unescape(f"&{entity[1]}"), text)
    return " ".join(_MENTIONS.sub(mention, _LINK.sub(link, text)).split())


def prose_of(text: str) -> str:
    """The text without links and mentions, line by line."""
    return "\n".join(clean_post(line, " ", " ") for line in text.splitlines())
