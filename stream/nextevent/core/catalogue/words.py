"""Splits a product's name into the words by which it is compared with others, in any script.

A word is a run of letters, marks and digits, whatever its letter case and width. Chinese, Japanese
and the scripts of South-East Asia put no spaces between words, and Korean puts none in a compound.
There each two characters in a row are a word, which needs no dictionary, and so is each ideograph.
"""

import re
import unicodedata
from functools import lru_cache
from itertools import groupby, pairwise

# What follows is a description and no longer a name. The limit also bounds the cost of comparing.
_MOST_CHARACTERS = 200
_ASCII_WORD = re.compile("[a-z0-9]+")
# Apostrophes, the soft hyphen and the two zero-width joiners stand inside a word.
_INSIDE_WORDS = re.compile("['\u2019\u00ad\u200c\u200d]")

_GAP, _SPACED, _UNSPACED = range(3)
# How the Unicode names of such characters begin.
_IDEOGRAPHS = ("CJK", "IDEOGRAPHIC")
_UNSPACED_SCRIPTS = (
    *_IDEOGRAPHS,
    *("HIRAGANA", "KATAKANA", "HANGUL", "THAI", "LAO", "KHMER", "MYANMAR"),
)


def words_in(name: str) -> list[str]:
    """Each once, in sorted order.

    >>> words_in("Ben's RED tea-cup, red")
    ['bens', 'cup', 'red', 'tea']
    >>> words_in("有机绿茶 500g")
    ['500g', '有', '有机', '机', '机绿', '绿', '绿茶', '茶']
    """
    name = _INSIDE_WORDS.sub("", name[:_MOST_CHARACTERS])
    if name.isascii():
        return sorted(set(_ASCII_WORD.findall(name.lower())))
    # Signs go first, because normalising would spell some of them out, such as ™, as letters.
    name = "".join(" " if unicodedata.category(each) == "So" else each for each in name)
    words: set[str] = set()
    for kind, characters in groupby(unicodedata.normalize("NFKC", name).casefold(), _kind_of):
        run = "".join(characters)
        if kind == _SPACED:
            words.add(run)
        elif kind == _UNSPACED:
            words.update(map("".join, pairwise(run)) if len(run) > 1 else run)
            words.update(each for each in run if unicodedata.name(each).startswith(_IDEOGRAPHS))
    return sorted(words)


@lru_cache(maxsize=1 << 14)
def _kind_of(character: str) -> int:
    """A regular expression's \\w would leave out the marks, which are the vowels of Hindi."""
    name = unicodedata.name(character, "")
    # A variation selector is a mark too, but only chooses how an emoji or an ideograph is drawn.
    if unicodedata.category(character)[0] not in "LMN" or name.startswith("VARIATION"):
        return _GAP
    return _UNSPACED if name.startswith(_UNSPACED_SCRIPTS) else _SPACED
