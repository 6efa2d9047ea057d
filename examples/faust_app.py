"""An ordinary Faust app that consumes nextevent's lists and accuracy with agents.

Start a broker and a worker, then: python examples/faust_app.py worker --without-web
BROKER and PREFIX in the environment name another pipeline.
"""

import os

import faust

broker = os.environ.get("BROKER", "127.0.0.1:9092")
prefix = os.environ.get("PREFIX", "nextevent")

app = faust.App(
    f"{prefix}-offers",
    broker=f"kafka://{broker}",
    # Under this guarantee Faust reads only committed records, and never those of aborted batches.
    processing_guarantee="exactly_once",
    topic_disable_leader=True,
)


# A model may name only the fields that it needs. schemas/ lists them all.
class Entry(faust.Record):
    item: str
    score: float


class Recommendations(faust.Record):
    subject: str
    items: list[Entry]


class BasketAccuracy(faust.Record):
    subject: str
    accuracy: dict


lists = app.topic(f"{prefix}.recommendations", key_type=str, value_type=Recommendations)
baskets = app.topic(f"{prefix}.accuracy", key_type=str, value_type=BasketAccuracy)


@app.agent(lists)
async def offer(stream):
    async for each in stream:
        if each.items:
            print(f"Offer {each.items[0].item} to {each.subject}")


@app.agent(baskets)
async def report(stream):
    async for each in stream:
        print(f"Foretold {each.accuracy['main']['hit_rate']:.0%} of {each.subject}'s basket")


if __name__ == "__main__":
    app.main()
