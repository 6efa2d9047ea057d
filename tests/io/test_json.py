import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nextevent.io import json_records
from tests.support.commands import read_records, write_events
from tests.support.events import add, random_events, shop_for

EVENTS = shop_for(["crème", 'a "]}[{" \\'])
LINES = "".join(json.dumps(event, ensure_ascii=False) + "\n" for event in EVENTS)


@pytest.mark.parametrize(
    "content",
    [
        LINES.encode("utf-16"),
        LINES.encode("utf-8-sig"),
        LINES.replace("\n", "\r"),
        LINES.replace("crème", " cre\u0300me "),
        json.dumps(EVENTS),
        json.dumps(EVENTS, indent=2).encode("utf-8-sig"),
        "\n".join(json.dumps(event, indent=1) for event in EVENTS),
    ],
)
def test_json_reads_alike_in_every_form(read, content):
    found = read(content)
    assert (found.items, len(found.events), found.refused) == ([["crème", 'a "]}[{" \\']], 3, [])


def test_a_deep_huge_or_broken_element_spoils_no_other(read):
    bad = ["[" * 100_000 + "]" * 100_000, json.dumps({"x": "y" * 400_000}), '{"a" 1}', "7"]
    found = read("[" + ",".join([json.dumps(add("x")), *bad, json.dumps(add("y"))]) + "]")
    reasons = [reason for reason, _ in found.refused]
    assert reasons == ["too-deep", "too-large", "invalid-json", "invalid-field"]
    assert found.items == [["x", "y"]]


values = st.recursive(
    st.text('"\\[]{},a', max_size=6),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text('"\\{'), inner, max_size=2),
    max_leaves=4,
)


@given(
    st.lists(st.dictionaries(st.text('"\\]'), values, max_size=2), max_size=3), st.integers(1, 9)
)
def test_an_array_is_split_as_a_parser_would_wherever_blocks_end(elements, block):
    class Trickle:
        rest = json.dumps(elements)

        def read(self, _):
            part, self.rest = self.rest[:block], self.rest[block:]
            return part

    found = json_records._values(Trickle(), "", 10**6, in_array=True)
    assert [json.loads(each.data) for each in found] == elements


def test_backfill_learns_the_same_and_emits_nothing(nextevent, tmp_path):
    past = write_events(tmp_path / "past.jsonl", random_events(3, 600, erasures=0))
    probes = [e for subject in ("ann", "bob") for e in shop_for(["a", "B"], "new", subject)]
    live = write_events(tmp_path / "live.jsonl", probes)
    lists = []
    for flags in ([], ["--backfill"]):
        state = "--state", tmp_path / f"state{len(flags)}"
        summary = nextevent.json(
            "replay", past, *state, "--out", tmp_path / "past", "--replace", *flags
        )
        nextevent.json("replay", live, *state, "--out", out := tmp_path / f"live{len(flags)}")
        lists.append(read_records(out / "recommendations.jsonl"))
    assert lists[0] == lists[1] and lists[0][0]["items"]
    assert summary["baskets"] > 20 and summary["accuracy"]["main"]["steps"] == 0
    assert not any(path.stat().st_size for path in (tmp_path / "past").iterdir())
