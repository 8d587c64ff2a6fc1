"""Reads a report's HTML or Markdown as a browser would show it."""

import html.parser

from support.shell import sh


class Page(html.parser.HTMLParser):
    """`sections` maps each heading to the rows of its table, or to its list items or its text."""

    def __init__(self, text):
        super().__init__()
        self.tags, self.sections, self.bars = [], {}, {}
        self.title, self.text = None, ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        attributes = dict(attributes)
        self.tags.append((tag, attributes))
        if tag in {"h2", "td", "th", "li", "pre"}:
            self.text = ""
        elif tag == "tr":
            self.sections[self.title].append([])
        elif "bar" in attributes.get("class", "").split():
            width = attributes["style"].split("width:")[1].rstrip("%")
            self.bars.setdefault(self.title, []).append(float(width))

    def handle_data(self, data):
        self.text += data

    def handle_endtag(self, tag):
        if tag == "h2":
            self.title = self.text
            self.sections[self.title] = []
        elif tag in {"td", "th"}:
            self.sections[self.title][-1].append(self.text)
        elif tag == "li":
            self.sections[self.title].append(self.text.split(": ", 1))
        elif tag == "pre":
            self.sections[self.title].append(self.text.removesuffix("\n"))


def read_page(path):
    """Markdown goes through GitHub's own renderer, which is told to let raw HTML pass."""
    if path.suffix == ".md":
        return Page(sh("cmark-gfm", "--unsafe", "-e", "table", "-e", "strikethrough", path))
    return Page(path.read_text())
