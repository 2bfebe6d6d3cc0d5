"""The `ndt-match` command."""

import os
import signal
import sys

from ._native import run_command


def main() -> int:
    """Runs the command, and returns its exit status."""
    # Python's own handler would only note a Ctrl-C, and raise it when the command has ended.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    # With no desktop, Mesa's Vulkan layer prints an error as it looks for one. This turns it off.
    if "XDG_RUNTIME_DIR" not in os.environ:
        os.environ["NODEVICE_SELECT"] = "1"
    return run_command(["ndt-match", *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
