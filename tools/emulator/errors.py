"""The ways a run can fail, each with its exit status."""

import sys


class EmulatorError(Exception):
    """The emulator could not be built, or its guest gave no status."""

    status = 125


class TimeLimitError(EmulatorError):
    """The guest ran for longer than --timeout."""

    status = 124


class UsageError(EmulatorError):
    """Bad options or input."""

    status = 2


def report(message: str) -> None:
    """Tell the user something, apart from the guest's standard output."""
    print(f"emulate: {message}", file=sys.stderr, flush=True)
