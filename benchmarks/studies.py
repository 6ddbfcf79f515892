"""The studies that several jobs share: bundled ones, and those of public multi-site data."""

import json
import shutil
import tomllib
from pathlib import Path

from benchmarks.harness import SCENARIOS, Bench

_HEART_NUMBERS = {
    "age": "cuts = [45, 55, 65]",
    "trestbps": "cuts = [120, 140, 160], missing = [0]",
    "chol": "cuts = [200, 240, 300], missing = [0]",
    "thalach": "cuts = [110, 130, 150, 170]",
    "oldpeak": "cuts = [0.1, 1, 2]",
}
_HEART_LEVELS = {
    **dict.fromkeys(("sex", "fbs", "exang"), (0, 1)),
    "cp": (1, 2, 3, 4),
    "restecg": (0, 1, 2),
    "slope": (1, 2, 3),
    "ca": (0, 1, 2, 3),
    "thal": (3, 6, 7),
}
_HEART_COLUMNS = "age sex cp trestbps chol fbs restecg thalach exang oldpeak slope ca thal num"

_GUSTO_NUMBERS = {
    "age": "range = [20, 100]",
    "sysbp": "range = [60, 200]",
    "pulse": "range = [40, 140]",
    "height": "range = [140, 200]",
    "weight": "range = [40, 130]",
    "ste": "range = [0, 10]",
}
_GUSTO_LEVELS = {
    "sex": ("male", "female"),
    "Killip": ("I", "II", "III", "IV"),
    "miloc": ("Inferior", "Other", "Anterior"),
    "pmi": ("no", "yes"),
    "dia": (0, 1),
    "smk": ("never", "quit", "current"),
    "tx": ("SK", "SK+tPA", "tPA"),
}


def bundled(bench: Bench, name: str) -> Path:
    """A bundled scenario. A tiny run has a copy with two features, and a fifth of WDBC's rows."""
    if not bench.tiny:
        return SCENARIOS / name
    folder = bench.scratch / "scenarios"
    shutil.copytree(SCENARIOS / "data", folder / "data", dirs_exist_ok=True)
    rows = (SCENARIOS / "data" / "wdbc.csv").read_text().splitlines(keepends=True)
    (folder / "data" / "wdbc.csv").write_text("".join(rows[::5]))
    text = (SCENARIOS / name).read_text()
    dropped = list(tomllib.loads(text)["features"])[2:]
    lines = [line for line in text.splitlines() if line.partition(" = ")[0] not in dropped]
    (folder / name).write_text("\n".join(lines))
    return folder / name


def folds(bench: Bench) -> str:
    return f"validation.folds={bench.size(5, 2)}"


def _some(bench: Bench, features: dict) -> dict:
    return dict(list(features.items())[: bench.size(None, 1)])


def write_study(
    path: Path, head: list[str], numbers: dict, levels: dict, role: str, files: list[Path]
) -> Path:
    lines = ['model = "rimarc"', *head, "[features]"]
    lines += (f'{name} = {{ type = "number", {bins} }}' for name, bins in numbers.items())
    lines += (f'{k} = {{ type = "category", levels = {json.dumps(x)} }}' for k, x in levels.items())
    lines.append("[parties]")
    for number, file in enumerate(files, 1):
        lines.append(f'site-{number} = {{ role = "{role}", data = {json.dumps(str(file))} }}')
    if role == "owner":
        lines += (f'{name} = {{ role = "{name}" }}' for name in ("cloud", "researcher"))
    path.write_text("\n".join(lines))
    return path


def heart(bench: Bench, topology: str) -> Path:
    """UCI Heart Disease: 920 patients in four hospitals."""
    head = [
        f'topology = "{topology}"\nmax_rows = 500\nfiles.columns = {_HEART_COLUMNS.split()}',
        'outcome = { column = "num", classes = { no = 0, yes = [1, 2, 3, 4] }, positive = "yes" }',
    ]
    files = sorted(bench.folder("heart").glob("processed.*.data"))
    role = "owner" if topology == "cloud" else "hospital"
    path = bench.scratch / "heart.toml"
    numbers = _some(bench, _HEART_NUMBERS)
    return write_study(path, head, numbers, _some(bench, _HEART_LEVELS), role, files)


def gusto(bench: Bench) -> Path:
    """GUSTO-I: 40,830 patients in 16 regions."""
    head = [
        'topology = "star"',
        'outcome = { column = "day30", classes = { alive = 0, died = 1 }, positive = "died" }',
    ]
    files = sorted(bench.folder("gusto").glob("*.csv"))
    path = bench.scratch / "gusto.toml"
    numbers = _some(bench, _GUSTO_NUMBERS)
    return write_study(path, head, numbers, _some(bench, _GUSTO_LEVELS), "hospital", files)
