"""Reads the page that `nextevent report` writes."""

from html.parser import HTMLParser


class Page(HTMLParser):
    """Its text, the rows of its tables by their first cell, and all its tags."""

    def __init__(self, path):
        super().__init__()
        self.text, self.rows, self.tags = "", [], set()
        self.feed(path.read_text())
        self.rows = {row[0].strip(): " ".join(row[1:]) for row in reversed(self.rows) if row}

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        assert not {"src", "href"} & dict(attributes).keys()
        if tag == "tr":
            self.rows.append([])
        if tag == "td":
            self.rows[-1].append("")

    def handle_data(self, data):
        self.text += data + " "
        if self.lasttag in ("td", "span"):
            self.rows[-1][-1] += data + " "
