"""`wardsum examples`."""

from pathlib import Path

from wardsum.errors import InputError


def examples(folder: Path) -> None:
    """Write the bundled scenarios and their data to a folder.

    Parameters
    ----------
    folder
        Where to put them. A file there that you have changed is never overwritten.
    """
    from importlib.resources import files

    from wardsum.files import write_files
    from wardsum.text import plain

    bundled, folders = {}, [(files("wardsum_scenarios"), folder)]
    while folders:
        source, target = folders.pop()
        for entry in source.iterdir():
            if entry.is_dir():
                folders.append((entry, target / entry.name))
            else:
                bundled[target / entry.name] = entry.read_bytes()
    for path, content in bundled.items():
        if path.exists() and not (path.is_file() and path.read_bytes() == content):
            raise InputError(f"{path} exists and differs from the example; choose another folder")
    write_files(bundled)
    for path in sorted(path for path in bundled if path.suffix == ".toml"):
        print(f"wardsum run {plain(path)}")
