"""The manual is written by hand, and the program is the truth."""

import json
import re
import tarfile
from pathlib import Path

from harness import GPUWHY, PROGRAMS, ROOT, options_of, subcommands, succeed

DOCS = ROOT / "docs"


def test_it_has_every_command_and_option_and_no_other():
    sections = re.split(r"^## gpuwhy ", (DOCS / "commands.md").read_text(), flags=re.M)[1:]
    documented = {
        section.split()[0]: {
            option
            for row in re.findall(r"^\| (`-.*?) \|", section, flags=re.M)
            for option in re.findall(r"`(--?[a-z-]+)", row)
        }
        for section in sections
    }
    assert documented == {command: options_of(command) for command in subcommands()}


def fields_in(value):
    """But for those of a finding's evidence and of the environment, which are open sets."""
    if isinstance(value, dict):
        inner = [part for name, part in value.items() if name not in {"evidence", "variables"}]
        return set(value) | fields_in(inner)
    return set().union(*map(fields_in, value)) if isinstance(value, list) else set()


def test_it_has_every_field_of_the_json():
    for archive in (ROOT / "tests/fixtures").rglob("*.tar.*"):
        if archive.name != "frameworks.tar.xz":  # slow to analyse, and it has no other field
            with tarfile.open(archive) as results:
                results.extractall(archive.name)
    results = [path.parent for path in Path().glob("*/*/gpuwhy.json")]
    commands = [("report", result) for result in results]
    ranges = next(Path().glob("format-1-ranges.tar.gz/*"))
    commands += [("report", ranges, "--trace"), ("diff", ranges, results[0])]
    commands += [("inspect",), ("inspect", PROGRAMS)]
    fields = fields_in([json.loads(succeed(GPUWHY, *c, "--format", "json")) for c in commands])
    assert {"remedies", "counters", "mapped_bytes", "now_fails", "enqueue_ns", "apis"} <= fields
    quoted = " ".join(re.findall(r"`([^`\n]+)`", (DOCS / "json.md").read_text()))
    assert fields - set(re.findall(r"[\w-]+", quoted)) == set()


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), flags=re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_its_links_lead_somewhere_and_the_readme_lists_every_page():
    pages = [ROOT / "README.md", *DOCS.rglob("*.md")]
    broken = []
    for page in pages:
        for link in re.findall(r"\]\((?!https?:)([^) ]+)\)", page.read_text()):
            path, _, anchor = link.partition("#")
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors_of(target)):
                broken.append(f"{page.name}: {link}")
    assert broken == []
    readme = pages[0].read_text()
    assert [page.name for page in pages[1:] if f"({page.relative_to(ROOT)})" not in readme] == []
