"""The hooks of PEP 517, by which pip builds the wheel from a checkout."""

import tempfile
from pathlib import Path
from typing import NoReturn

from . import wheel, workspace


class UnsupportedOperation(Exception):
    """By this name, a front end knows to go on to the wheel."""


def build_wheel(wheel_directory: str, config_settings: object = None, metadata_directory: object = None) -> str:
    with tempfile.TemporaryDirectory() as scratch:
        return wheel.pack(workspace.install(Path(scratch)), workspace.version(), Path(wheel_directory)).name


def build_sdist(sdist_directory: str, config_settings: object = None) -> NoReturn:
    raise UnsupportedOperation("Tutti has no source distribution but its repository")
