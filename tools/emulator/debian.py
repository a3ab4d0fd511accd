"""Downloads from Debian 13 through the machine's own mirror, without root.

apt does the work, in private folders: it checks each file against the signed Release.
"""

from __future__ import annotations

import re
import shutil
from pathlib import Path

from .errors import UsageError, report
from .host import run

_SUITE = "trixie"  # The release that has Bochs 3.0.
# Debian 12's key signs it too, so that release's keyring is enough.
_KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")
_CODE_NAMES = ("bookworm", "trixie", "forky", "sid")
_ALIASES = ("oldstable", "stable", "testing", "unstable")

_CONFIGURATION = """\
Dir::Etc::SourceList "{folder}/sources.list";
Dir::Etc::SourceParts "{folder}/empty";
Dir::State::Lists "{folder}/lists";
Dir::State::Status "{folder}/status";
Dir::Cache "{folder}/cache";
Acquire::Retries "3";
APT::Update::Error-Mode "any";
#clear APT::Default-Release;
#clear APT::Update::Pre-Invoke;
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
"""


def choose_mirror(listing: str) -> str | None:
    """Pick Debian's archive from lines of suite, component and URI."""
    sources: list[tuple[str, str]] = re.findall(r"(?m)^(\S+) main (\S+)$", listing)
    mirrors = [
        uri
        for suite, uri in sources
        # Many vendors have a "stable" suite, on Ubuntu too.
        if suite in _CODE_NAMES or (suite in _ALIASES and uri.endswith("/debian/"))
    ]
    # Some use Debian's code names as well, but have no -updates suite beside them.
    with_updates = {uri for suite, uri in sources if suite.endswith("-updates")}
    return max(mirrors, key=lambda uri: uri in with_updates, default=None)


def _mirror() -> str:
    if shutil.which("apt-get") and _KEYRING.exists():
        fields = "$(RELEASE) $(COMPONENT) $(REPO_URI)"
        listing = run("apt-get", "indextargets", "--no-release-info", "--format", fields)
        if mirror := choose_mirror(listing):
            return mirror
    raise UsageError(
        "apt has no Debian mirror here: give --source, --linux and --busybox (docs/emulator.md)"
    )


class Archive:
    """Debian's archive. Everything is downloaded into the given empty folder."""

    def __init__(self, folder: Path) -> None:
        """Fetch the package lists."""
        self._folder = folder
        source = f"[arch=amd64 signed-by={_KEYRING}] {_mirror()} {_SUITE} main"
        report("downloading packages from Debian")
        for name in ("empty", "lists/partial", "cache/archives/partial"):
            (folder / name).mkdir(parents=True)
        (folder / "status").touch()
        (folder / "sources.list").write_text(f"deb {source}\ndeb-src {source}\n")
        (folder / "apt.conf").write_text(_CONFIGURATION.format(folder=folder))
        self._apt("apt-get", "update")

    def _apt(self, tool: str, *arguments: str) -> str:
        return run(tool, "-c", "apt.conf", *arguments, folder=self._folder)

    def extract(self, package: str, into: Path) -> None:
        """Download a package, and put its files in a folder."""
        self._apt("apt-get", "download", package)
        (archive,) = self._folder.glob(f"{package}_*.deb")
        run("dpkg-deb", "--extract", archive, into)

    def _unpack(self, package: str, pattern: str) -> Path:
        self.extract(package, self._folder / package)
        return next((self._folder / package).glob(pattern))

    def bochs_source(self) -> Path:
        """Return Bochs's tarball. Debian's own patches are not needed."""
        self._apt("apt-get", "source", "--download-only", "--tar-only", "bochs")
        return next(self._folder.glob("bochs_*.orig.tar.xz"))

    def vmlinuz(self) -> Path:
        """Return the current kernel for virtual machines, which is the smallest."""
        depends = self._apt("apt-cache", "depends", "linux-image-cloud-amd64")
        return self._unpack(re.findall(r"Depends: (linux-image-\S+)", depends)[0], "boot/vmlinuz-*")

    def busybox(self) -> Path:
        """Return a static BusyBox."""
        return self._unpack("busybox-static", "**/bin/busybox")
