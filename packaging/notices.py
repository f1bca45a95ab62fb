"""Copies the notices of others' code that a package holds into a folder, with an index.

That code is each library given, and whatever has a header that the compiler read for src/. So
header-only and static libraries are found without a list to keep.

usage: notices.py BUILD_FOLDER NOTICE_FOLDER [LIBRARY...]
"""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

INTRODUCTION = """\
gpuwhy holds code from others, or was compiled against it. Each NAME.copyright here is the notice
of one. preact and uplot are from npm, and are in the web interface. The rest are these packages,
unmodified, whose sources their distribution publishes.

"""
Notices = dict[str, tuple[str, str]]  # by name: where it is from, and its text


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, capture_output=True, text=True, check=False).stdout


def headers_read_in(build: Path) -> set[Path]:
    units = re.findall(
        r"^src/.*\n((?: .*\n)*)", output_of("ninja", "-C", build, "-t", "deps"), re.M
    )
    return {(build / line.strip()).resolve() for line in set("".join(units).splitlines())}


def from_debian(files: set[Path]) -> Notices:
    owners = output_of("dpkg-query", "-S", *(f for f in files if f.is_relative_to("/usr")))
    notices = {}
    for package in set(re.findall(r"^([\w.+-]+)[:,]", owners, re.M)):
        fields = "${source:Package} ${source:Version}"
        source, version = output_of("dpkg-query", "-W", "-f", fields, package).split()[:2]
        text = Path("/usr/share/doc", package, "copyright").read_text()
        # Debian's notices leave the common licences to the system, which may not have them.
        for licence in sorted(set(re.findall(r"/usr/share/common-licenses/[\w.-]*\w", text))):
            if Path(licence).is_file():
                text += f"\n{licence}:\n\n{Path(licence).read_text()}"
        notices[source] = (f"{version}, of the distribution", text)
    return notices


def from_conda(prefix: Path, files: set[Path]) -> Notices:
    notices = {}
    for record in prefix.glob("conda-meta/*.json"):
        package = json.loads(record.read_text())
        if files.isdisjoint(prefix / name for name in package["files"]):
            continue
        texts = sorted(Path(package["extracted_package_dir"], "info/licenses").rglob("*"))
        text = "\n".join(each.read_text(errors="replace") for each in texts if each.is_file())
        notices[package["name"]] = (
            f"{package['version']}, of conda-forge",
            f"Licence: {package.get('license')}\n\n{text}",
        )
    return notices


def gather(build: Path, folder: Path, libraries: list[Path]) -> None:
    if not shutil.which("dpkg-query") or not (headers := headers_read_in(build)):
        sys.exit("notices.py: it needs dpkg, and Ninja's record of the headers that were read")
    files = headers | {library.resolve() for library in libraries}
    notices = from_debian(files)
    for prefix in (build / "tools", *build.glob("fetched/*")):
        notices |= from_conda(prefix.resolve(), files)
    folder.mkdir(parents=True, exist_ok=True)
    for name, (_, text) in notices.items():
        (folder / f"{name}.copyright").write_text(text)
    index = "".join(f"  {name:32} {origin}\n" for name, (origin, _) in sorted(notices.items()))
    (folder / "README").write_text(INTRODUCTION + index)


if __name__ == "__main__":
    gather(Path(sys.argv[1]), Path(sys.argv[2]), [Path(name) for name in sys.argv[3:]])
