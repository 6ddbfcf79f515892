"""Reading a page back as a browser would: its text, its tables' rows and its elements."""

from html.parser import HTMLParser

AWKWARD = "</title></svg><script>x('$a_$')</script> \" onload=\"x &amp; {{7*7}} 病院"


class Page(HTMLParser):
    def __init__(self):
        super().__init__()
        self.tags = []
        """Each element, with the names of its attributes but for its class."""
        self.rows = []
        self._words = []
        self._cell_start = 0

    @property
    def text(self):
        return " ".join(self._words)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, *(name for name, _ in attributes if name != "class")))
        if tag == "tr":
            self.rows.append([])
        if tag in ("td", "th"):
            self._cell_start = len(self._words)

    def handle_endtag(self, tag):
        if tag in ("td", "th"):
            self.rows[-1].append(" ".join(self._words[self._cell_start :]))

    def handle_data(self, data):
        if self.cdata_elem != "style":
            self._words += data.split()


def read_page(html):
    page = Page()
    page.feed(html)
    return page
