from studies import write_study

from wardsum.cli import main

ROWS = [("no", "red", 1), ("yes", "green", 6), ("no", "blue", 3), ("yes", "red", 4)]


def test_a_later_report_is_the_one_that_the_run_would_write(tmp_path, capsys):
    study, out = write_study(tmp_path, dict.fromkeys("abc", ROWS)), tmp_path / "out"
    assert main(["run", str(study), "--out", str(out), "--report"]) == 0
    first = (out / "report.html").read_bytes()
    (out / "report.html").unlink()
    (out / "report" / "report.docx").unlink()
    capsys.readouterr()
    assert main(["report", str(out)]) == 0
    assert (out / "report.html").read_bytes() == first
    assert (out / "report" / "report.docx").is_file()
    assert str(out / "report.html") in capsys.readouterr().out


def test_a_folder_with_no_run_exits_2(tmp_path, capsys):
    assert main(["report", str(tmp_path)]) == 2
    assert "cannot read the result" in capsys.readouterr().err
    (tmp_path / "failed").mkdir()
    assert main(["report", str(tmp_path)]) == 2
    assert "failed, so it has no result" in capsys.readouterr().err
