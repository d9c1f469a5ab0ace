"""Files that ship with the package."""

from pathlib import Path


def bundled(folder: str) -> Path:
    """The path of `sql` or `examples`: inside an installed wheel, or else in the checkout."""
    package = Path(__file__).parent
    installed = package / "bundled" / folder
    return installed if installed.is_dir() else package.parent / folder
