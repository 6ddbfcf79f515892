"""An audit on the terminal, for a privacy officer."""

from collections import defaultdict
from collections.abc import Sequence

from wardsum.audit.findings import Audit, Coalition, Finding
from wardsum.cli.terminal import say, show_table
from wardsum.text import counted, excerpt, listed

_VERDICTS = {
    "leak": "The audit found a leak: someone could learn more than the study declares.",
    "none-detected": "No leak was detected. That holds for the coalitions and checks below, and "
    "is not a proof.",
    "inconclusive": "The audit is inconclusive, so a leak may have been missed.",
}
_WORDS = {"leak": "LEAK", "none-detected": "none detected", "inconclusive": "inconclusive"}
_MOST_LEAKING = 12
_MOST_FOR_EACH = 3
_MOST_DISCLOSURES = 10
_LONGEST_VALUE = 240


def show_audit(audit: Audit, *, has_trace: bool) -> None:
    """Messages are cited by number only if there is a trace in which to look them up."""
    say(audit.study, "bold")
    if subject := audit.subject:
        say(f"Variant {subject.variant}; audited {subject.date}; fingerprint {subject.fingerprint}")
    say(_VERDICTS[audit.verdict])
    for reason in dict.fromkeys(doubt.reason for doubt in audit.doubts):
        say(f"In doubt: {reason}")
    if audit.declared:
        _show_who_learns_what(audit)
    _show_leaks(audit.leaks, has_trace=has_trace)
    _show_disclosures([each for each in audit.findings if each.kind != "leak"])
    show_table(["Check", "Outcome"], ([each.name, each.outcome] for each in audit.checks), words=2)
    say()
    for note in audit.notes:
        say(f"Note: {note}")


def _who(coalitions: Sequence[Coalition]) -> str:
    names = [" + ".join(each) if len(each) < 6 else listed(each) for each in coalitions]
    if all(len(each) == 1 for each in coalitions):
        return f"{listed(names)}, each alone" if names[1:] else names[0]
    return (
        "; ".join(names)
        if len(names) < 4
        else f"{len(names)} coalitions, from {names[0]} to {names[-1]}"
    )


def _show_who_learns_what(audit: Audit) -> None:
    groups = defaultdict(list)
    for members in audit.declared:
        verdict, learns = audit.judge(members)
        groups[verdict, learns, len(members) == 1].append(members)
    rows = [[_who(who), _WORDS[verdict], learns] for (verdict, learns, _), who in groups.items()]
    rows.sort(key=lambda row: row[1] == _WORDS["none-detected"])
    show_table(["Who", "Verdict", "Learns"], rows, words=3)


def _show_leaks(leaks: Sequence[Finding], *, has_trace: bool) -> None:
    by_coalition = defaultdict(list)
    for each in leaks:
        by_coalition[each.coalition].append(each)
    shown = [x for own in list(by_coalition.values())[:_MOST_LEAKING] for x in own[:_MOST_FOR_EACH]]
    for finding in shown:
        witness = finding.witness
        say()
        say(f"Leak to {_who([finding.coalition])}: {finding.learns}", "bold")
        say(f"  How:       {witness['how']}")
        if "found_in" in witness:
            say(f"  Found in:  {witness['found_in']}")
        if finding.messages:
            numbers = listed(list(map(str, finding.messages)))
            sent = f"{numbers} ({witness['sent']})" if has_trace else witness["sent"]
            say(f"  Messages:  {sent}")
        say(f"  Recovered: {excerpt(witness['recovered'], _LONGEST_VALUE)}")
        say(f"  True:      {excerpt(witness['truth'], _LONGEST_VALUE)}")
    _show_rest(len(leaks) - len(shown))


def _show_disclosures(findings: Sequence[Finding]) -> None:
    by_sentence = defaultdict(list)
    for each in findings:
        by_sentence[each.learns].append(each.coalition)
    if by_sentence:
        say()
        say("What the declared output itself discloses, by any protocol:", "bold")
    for learns, who in list(by_sentence.items())[:_MOST_DISCLOSURES]:
        say(f"- To {_who(who)}: {learns}")
    _show_rest(len(by_sentence) - _MOST_DISCLOSURES)


def _show_rest(count: int) -> None:
    if count > 0:
        say(f"... and {counted(count, 'further finding')}; --json lists all.")
