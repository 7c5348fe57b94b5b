"""Run a command with a small, empty file system of its own in place of a folder (Linux)."""

import subprocess
import tempfile

from tests.conftest import skip_unless_required


def with_private_disk(folder, size, command):
    """Return the command, wrapped. The mount is seen by no other process and ends with it."""
    script = f'mount -t tmpfs -o size={size} none "$0" && exec "$@"'
    return ["unshare", "--map-root-user", "--mount", "sh", "-c", script, str(folder), *command]


def require_private_disks():
    with tempfile.TemporaryDirectory() as folder:
        try:
            subprocess.run(with_private_disk(folder, "4k", ["true"]), check=True)
        except (OSError, subprocess.CalledProcessError):
            skip_unless_required("needs Linux user namespaces")
