import pytest

from wardsum.report import run_page


@pytest.fixture
def with_word_file():
    """A test that reads the Word file asks for this."""


@pytest.fixture(autouse=True)
def _no_word_file_unless_asked(request, monkeypatch):
    """Its figures would take as long to draw as the whole page does."""
    if "with_word_file" not in request.fixturenames:
        monkeypatch.setattr(run_page, "word_file", lambda report: b"")
