import base64
import json
import re

import pytest

from wardsum.actors.trace import Entry, Held, Trace
from wardsum.cli import main

SECRET = b"a secret payload"


def write_trace(folder, third="end"):
    entries = [
        Entry(1, "a", "St Mary", "Key", 100, 0.5, 0.75, SECRET),
        Entry(2, "St Mary", third, "Key", 100, 1, 1.25, SECRET),
        Entry(3, third, "a", "Sum", 2000, 2, 2.5, SECRET),
        Entry(4, "a", "St Mary", "Sum", 2000, 3, None, SECRET),
    ]
    about = {"parties": dict.fromkeys(["a", "St Mary", third], "hospital")}
    trace = Trace(about, True, entries, held=[Held("a", "key", SECRET.decode())])
    (folder / "trace.jsonl").write_text(trace.dump())


@pytest.fixture
def trace(tmp_path, capsys):
    write_trace(tmp_path)

    def command(*arguments, status=0):
        assert main(["trace", str(tmp_path), *arguments]) == status
        return capsys.readouterr()

    return command


def test_each_message_is_a_line(trace):
    out, err = trace()
    assert out.splitlines()[::4] == [
        "Id  From     To       Type  Bytes  Sent (s)  Read (s)",
        " 4  a        St Mary  Sum    2000     3.000    unread",
    ]
    assert err == "4 of 4 messages, 4.2 kB.\n"


def test_a_partys_own_ledger_does_not_call_its_messages_unread(trace, tmp_path):
    sent = Entry(1, "a", "b", "Sum", 10, 0.0)
    (tmp_path / "trace.jsonl").write_text(Trace({"party": "a"}, entries=[sent]).dump())
    assert trace().out.split()[-1] == "-"
    assert "p1->>p2" in trace("--format", "mermaid").out


@pytest.mark.parametrize(
    ("filters", "ids"),
    [
        (["--party", "end"], [2, 3]),
        (["--party", "end,st mary"], [1, 2, 3, 4]),
        (["--from", "a"], [1, 4]),
        (["--to", "a", "--to", "end"], [2, 3]),
        (["--type", "sum", "--from", "a"], [4]),
        (["--id", "1, 3-9"], [1, 3, 4]),
        (["--from", "a", "--to", "end"], []),
    ],
)
def test_filters(trace, filters, ids):
    assert [int(line.split()[0]) for line in trace(*filters).out.splitlines()[1:]] == ids


@pytest.mark.parametrize(
    ("filters", "words"),
    [
        (["--party", "St Marry"], 'did you mean "St Mary"'),
        (["--type", "Keys"], 'no message type "Keys"'),
        (["--id", "4-2"], "rising ranges"),
        (["--id", "x"], "rising ranges"),
        (["--format", "pdf"], "mermaid"),
    ],
)
def test_a_wrong_filter_exits_2(trace, filters, words):
    assert words in trace(*filters, status=2).err


def test_mermaid(trace):
    assert trace("--format", "mermaid", "--party", "St Mary", "--from", "a").out == (
        "sequenceDiagram\n"
        "    participant p1 as a\n"
        "    participant p2 as St Mary\n"
        "    p1->>p2: 1. Key, 100 B\n"
        "    p1--xp2: 4. Sum, 2,000 B\n"
    )


def test_chrome_has_an_arrow_between_two_slices_for_each_message_read(trace):
    events = json.loads(trace("--format", "chrome").out)["traceEvents"]
    names = {each["pid"]: each["args"]["name"] for each in events if each["ph"] == "M"}
    slices = {(each["pid"], each["ts"]) for each in events if each["ph"] == "X"}
    ends = [each for each in events if each["ph"] in "sf"]
    assert len(slices) == 7
    assert all((each["pid"], each["ts"]) in slices for each in ends)
    assert [(each["id"], each["ph"], names[each["pid"]], each["ts"]) for each in ends[4:]] == [
        (3, "s", "end", 2_000_000),
        (3, "f", "a", 2_500_000),
    ]


@pytest.mark.parametrize("form", ["table", "mermaid", "chrome"])
def test_no_format_shows_a_secret_or_obeys_a_name(trace, tmp_path, form):
    write_trace(tmp_path, "x\x1b[2J\nloop; <b>$$#%%")
    out = trace("--format", form).out
    assert SECRET.decode() not in out
    assert base64.b64encode(SECRET).decode() not in out
    assert "\x1b" not in out
    assert "\nloop" not in out
    if form == "mermaid":
        assert re.fullmatch(r" +participant p3 as (\w| |#\d+;)+", out.splitlines()[3])


def test_a_cut_trace_is_listed_with_a_warning_and_a_missing_one_exits_2(trace, tmp_path):
    file = tmp_path / "trace.jsonl"
    file.write_bytes(file.read_bytes()[:-9])
    out, err = trace()
    assert len(out.splitlines()) == 4
    assert "cut short" in err
    file.unlink()
    assert "cannot read the trace" in trace(status=2).err
