"""A recording's sources may be older than the tests', so a place is known by its saved text."""

import re

MIB = 1 << 20


def tag_of(site):
    found = re.search(r"@([\w-]+)$", site.get("source") or "")
    return found and found[1]


def faults(result):
    return [finding for finding in result.findings if finding["severity"] == "fault"]


def summary(findings):
    return {tag_of(finding["site"]): (finding["id"], finding["cause"]) for finding in findings}


def autopsy(result):
    """The one fault, after checking that its accounts cover the whole card."""
    (finding,) = [fault for fault in faults(result) if fault["id"] != "device-leak"]
    assert finding["id"] == "allocation-failed"
    assert sum(row["bytes"] for row in finding["accounts"]) == finding["evidence"]["device_bytes"]
    return finding


def account(finding, kind):
    return sum(row["bytes"] for row in finding["accounts"] if row["kind"] == kind)
