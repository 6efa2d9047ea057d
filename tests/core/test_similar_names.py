"""Names' words and TF-IDF neighbours. scikit-learn gives the expected similarities."""

import random

import numpy as np
import pytest

from nextevent import Predictor
from nextevent.core.catalogue.similarity import SimilarNames
from nextevent.core.catalogue.words import words_in
from tests.support.events import shop_for
from tests.support.oracle_catalogue import name_vectors


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("SET/6 Red_spot  CUPS, red", "set 6 red spot cups"),
        ("Ben\u2019s Cafe\u0301™ Straße ❤\ufe0f", "bens café strasse"),
        ("ЧАЙ зелёный", "чай зелёный"),
        ("हरी चाय", "हरी चाय"),
        ("شاي أخضر", "شاي أخضر"),
        ("ＵＳＢ充电线", "usb 充电 电线 充 电 线"),
        ("ｺｰﾋｰ・豆", "コー ーヒ ヒー 豆"),
        ("서울우유 1L", "서울 울우 우유 1l"),
        ("ชาเย็น", "ชา าเ เย ย็ ็น"),
        ("--- \0 🙂", ""),
    ],
)
def test_words_are_split_in_any_script(name, words):
    assert words_in(name) == sorted(words.split())


def random_names(draw, items):
    """A few words are in many names, and some names are the same."""
    words = [f"w{number}" for number in range(150)]
    odds = [1 / rank for rank in range(1, len(words) + 1)]
    return {item: " ".join(draw.choices(words, odds, k=draw.randint(1, 6))) for item in items}


def test_the_most_similar_are_those_of_scikit_learn_through_every_update():
    draw, names = random.Random(0), {}
    predictor = Predictor()
    toolkit = predictor._runtime.engine.toolkit
    for items in (range(300), range(250, 400), [7]):
        names |= (news := random_names(draw, [f"i{number}" for number in items]))
        predictor.update_catalogue({"item": item, "name": name} for item, name in news.items())
        vectors = name_vectors(names)
        matrix = np.array(list(vectors.values()))
        numbers = toolkit.vocabulary.numbers(names)
        skipped = np.zeros(len(toolkit.vocabulary), np.bool_)
        skipped[numbers[::5]] = True
        for number, item in zip(numbers.tolist(), names, strict=True):
            cosines = zip(names, matrix @ vectors[item], skipped[numbers], strict=True)
            allowed = {b: x for b, x, skip in cosines if x >= 0.2 and b != item and not skip}
            expected = sorted(allowed, key=lambda b: (-round(allowed[b], 6), b))[:8]
            found = toolkit.shared(SimilarNames).most_like(number, skipped, 8)
            assert [toolkit.vocabulary.names[each] for each, _ in found] == expected
            assert [x for _, x in found] == pytest.approx([allowed[b] for b in expected], abs=1e-6)


@pytest.mark.parametrize(
    ("chosen", "reads_names"),
    [({}, False), ({"model": "blend", "prior": "none"}, False), ({"model": "blend"}, True)],
)
def test_names_are_split_only_for_a_model_that_reads_them(monkeypatch, chosen, reads_names):
    split = []
    monkeypatch.setattr(
        "nextevent.core.catalogue.similarity.words_in", lambda name: split.append(name) or [name]
    )
    predictor = Predictor(**chosen)
    for number, price in enumerate((1, 2)):
        predictor.update_catalogue([{"item": "a", "name": "tea", "price": price}])
        predictor.process(shop_for("ab", str(number)))
    assert split == ["tea"] * reads_names
