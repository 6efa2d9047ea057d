// What each of the server's codes means, and what to do about it.

export const REJECTED = {
  "null-record": ["The record was empty, or null.", "Send one JSON event in each record, and no tombstones."],
  "too-large": ["The record was too long.", "Send less in one, or raise --max-event-bytes."],
  "too-deep": ["The JSON was nested too deeply.", "Flatten it, or raise --max-event-depth."],
  "invalid-utf8": ["The bytes were not UTF-8.", "Have the producer encode its text as UTF-8."],
  "invalid-json": ["The text was not JSON.", "Check the producer's serializer, and that records are not cut short."],
  "unknown-type": ["The event's type is not one that nextevent knows.", "Use a type such as item-added or basket-closed, or name the feed with --format."],
  "missing-field": ["A required field was absent.", "Give every event its type and subject, and an add its item."],
  "invalid-field": ["A field had the wrong type, a bad time, or an id of the wrong length.", "Check the events against schemas/event.json."],
  "invalid-row": ["A row of a table had more cells than the header, or repeated it.", "Quote the cells that hold the delimiter."],
  "unsupported-format": ["The record was Avro or Protobuf, with no schema that can be used.", "Name the registry with --schema-registry, or have the producer send JSON."],
  "unknown-schema": ["The registry has no schema of the record's id.", "Check that --schema-registry is the one that the producer uses."],
  "invalid-encoding": ["The record does not fit its schema.", "Check the producer's serializer, and that it uses the same registry."],
  "basket-full": ["A basket had too many items.", "Close baskets when they end, or raise --max-basket-items."],
  forbidden: ["The write token may not post such an event, or the subject to be merged was no guest.", "Post erasures, corrections and merges of accounts with the admin token."],
};

const AN_ID = "text or a whole number, not empty, and within --max-id-bytes";

// How to mend a field that was missing or invalid.
export const FIELDS = {
  type: "Give every event a type, such as item-added or basket-closed.",
  subject: `Give every event a subject: the customer's or patient's id, as ${AN_ID}.`,
  item: `Give item as ${AN_ID}. An add needs one.`,
  items: `Give items as an array of ids, each ${AN_ID}.`,
  basket: `Give basket as ${AN_ID}, or leave it out.`,
  into: `A merge needs into: the id that stays, as ${AN_ID}.`,
  id: `Give id as ${AN_ID}, or leave it out.`,
  time: "Write time as 2026-03-01T10:00:00Z, or as seconds or milliseconds since 1970. A live event's may be at most a day ahead.",
  quantity: "Give quantity as a number above 0, not as text.",
  quantities: "Give quantities as an array with one number for each of items.",
};

export const REFUSED = {
  "bad-request": ["The body could not be read, so none of its events was taken.", "Send one JSON event or an array. The answer to the post names the fault."],
  "too-large": ["The body was too long, so none of its events was taken.", "Send less at once, or raise --max-body-bytes."],
  "not-json": ["A FHIR notification was in XML.", "Set the subscription's payload to application/fhir+json."],
  "no-token": ["The post had no token, so none of its events was taken.", "Send the header Authorization: Bearer TOKEN."],
  "wrong-token": ["The server does not know the post's token.", "Give the sender the token that the server was started with."],
  "wrong-scope": ["The post's token may not write this.", "Post events with the write token, and erasures and listings with the admin token."],
  "wrong-host": ["The post named another host, and the server has no token.", "Call it as localhost, or set a token."],
  "wrong-origin": ["The post came from a page of another origin.", "Post from your backend, or set a token."],
  "forbidden-event": ["The post held an event that the write token may not send. Any others in it were taken.", "Post erasures, corrections and merges of accounts with the admin token."],
};

export const IGNORED = {
  "repeated-id": ["An event with this id had been taken already.", "None, if a producer retries. Otherwise give each event an id of its own."],
  "already-closed": ["A second close, or an add after the close.", "Give each basket an id of its own, and send its close last."],
  "unknown-basket": ["It named a basket that is not stored.", "Check that a basket's events carry the same subject and basket."],
  "unknown-item": ["It removed or retracted an item that was not there.", "Check that it has the ids that the add had."],
  "unknown-subject": ["A merge of a subject of whom nothing is stored, or into itself.", "Check the ids in merges."],
  "other-event": ["A feed's event of a kind that is not learned from.", "None, unless it should have been an add or a purchase."],
  erased: ["It was from before its subject's erasure.", "None: the erasure holds."],
  "older-version": ["A later version of the same record had been taken.", "None."],
};

export const DROPPED = {
  abandoned: ["Baskets that were abandoned, and so not learned.", "None."],
  idle: ["Baskets that were left open for too long.", "Check that purchases send basket-closed."],
  "too-many-open": ["A subject's oldest open basket, to make room.", "Check that purchases send basket-closed, and that customers do not share an id."],
  retracted: ["Taken back by basket-retracted.", "None."],
  "too-old": ["The oldest part of a very long history.", "None, unless many customers share an id."],
  "too-large-for-population": ["Baskets kept in their history, but too large for the population's counts.", "None, unless ordinary baskets are that large."],
  "merged-subjects": ["Subjects that were merged into another.", "None."],
  "erased-subjects": ["Subjects that were erased.", "None."],
};
