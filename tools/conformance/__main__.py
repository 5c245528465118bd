"""Runs another project's test suite on Tutti. The suite is downloaded and built on first use."""

import argparse
import re
import sys
from pathlib import Path

from ..workspace import installation
from . import mpi4py_suite, mpich_suite

SUITES = {"mpich": mpich_suite, "mpi4py": mpi4py_suite}


def setting(text: str) -> str:
    if not re.match(r"\w+=", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not NAME=VALUE")
    return text


def main() -> None:
    # Subparsers would not let flags come between the names of tests.
    chooser = argparse.ArgumentParser("cargo xtask conformance", description=__doc__)
    chooser.add_argument("suite", choices=SUITES, help="each has its own --help")
    name = chooser.parse_args(sys.argv[1:2]).suite
    suite = SUITES[name]
    parser = argparse.ArgumentParser(
        f"{chooser.prog} {name}", description=suite.__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--prefix", metavar="DIR", type=Path, help="an installed MPI (default: build this checkout)")
    add("--env", metavar="NAME=VALUE", type=setting, action="append", default=[], help="a setting for every job")
    suite.add_flags(parser)
    args = parser.parse_intermixed_args(sys.argv[2:])
    args.prefix = installation(args.prefix)
    suite.run(args)


if __name__ == "__main__":
    main()
