"""`wardsum audit`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from wardsum.cli.options import Overrides, Repeated

_EXIT_STATUS = {"none-detected": 0, "leak": 1, "inconclusive": 3}


def audit(
    target: Path,
    *,
    coalition: Repeated = (),
    as_json: Annotated[bool, Parameter(name="--json")] = False,
    overrides: Overrides = (),
    model: Path | None = None,
    report: bool = False,
    out: Path | None = None,
) -> int:
    """Say what parties and coalitions could learn. Exits 1 on a leak, and 3 if inconclusive.

    Parameters
    ----------
    target
        A scenario, which is run here, or the folder of a run made with --trace full.
    coalition
        Parties' names, with commas between them. Repeatable. By default, every coalition that
        the topology claims to resist.
    as_json
        Print the findings as JSON.
    model
        A model.json, or its run's folder. Audit its validation on the scenario's patients.
    report
        Also write audit.html and audit.json, which are as secret as the data. For a scenario,
        audit-trace.jsonl lists the messages that they cite.
    out
        The folder for those files; given alone, for audit.json. By default the run's own, or
        runs/ and the scenario's name.
    """
    import json

    from wardsum.audit import api
    from wardsum.audit.sources import is_a_run
    from wardsum.cli.audit_summary import show_audit
    from wardsum.cli.terminal import watching
    from wardsum.files import Content, Secret, check_writable, write_files
    from wardsum.runtime.folder import AUDIT_FILES

    own = target if target.is_dir() else target.parent
    folder = out or (own if is_a_run(target) else Path("runs", target.stem))
    if report or out:
        check_writable(folder)
    with watching() as observer:
        result = api.audit_study(
            target, coalitions=coalition, overrides=overrides, model=model, observer=observer
        )
        document = result.document()
        text = json.dumps(document, indent=1)
        files: dict[Path, Content] = {}
        own_trace = result.subject.own_trace if result.subject else None
        if report or out:
            files[folder / "audit.json"] = Secret(text + "\n")
            if own_trace:
                files[folder / "audit-trace.jsonl"] = own_trace.dump()
        if report:
            from wardsum.report.audit_page import render_audit

            files[folder / "audit.html"] = Secret(render_audit(document, own_run=bool(own_trace)))
        write_files(files)
        for name in AUDIT_FILES if files else ():  # or an earlier audit would pass for this one
            if folder / name not in files:
                (folder / name).unlink(missing_ok=True)
        for path, content in files.items():
            secret = ", which is as secret as the data" if isinstance(content, Secret) else ""
            observer.note("audit", f"wrote {path}{secret}")
    if as_json:
        print(text)
    else:
        show_audit(result, has_trace=bool(files) or not own_trace)
    return _EXIT_STATUS[result.verdict]
