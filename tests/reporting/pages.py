from html.parser import HTMLParser

import dwpz


class Page(HTMLParser):
    """A report as a browser parses it."""

    def __init__(self, store, **options):
        super().__init__()
        self.tags, self.attributes, self.sections, self._section = set(), set(), {"": ""}, ""
        dwpz.report(store, store.parent / "report.html", **options)
        self.source = (store.parent / "report.html").read_text()
        self.feed(self.source)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes.update(dict(attributes))
        if tag == "section":
            self._section = dict(attributes)["id"]
            self.sections[self._section] = ""

    def handle_data(self, text):
        self.sections[self._section] += text
