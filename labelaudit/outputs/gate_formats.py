"""The gate's result for machines and for CI pages. None holds a picture, path or patient id."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from xml.etree import ElementTree

from labelaudit.checks.check import Check, overall
from labelaudit.outputs.markdown import table
from labelaudit.outputs.summary import noise_rate
from labelaudit.result import Result

FORMAT = 1


def as_json(checks: Sequence[Check], audit: Result) -> bytes:
    content = {
        "format": FORMAT,
        "status": overall(checks),
        "noise_rate": noise_rate(audit),
        "coverage": asdict(audit.coverage),
        "conclusive": audit.conclusive,
        "rules": [asdict(check) for check in checks],
    }
    return json.dumps(content, indent=2).encode() + b"\n"


def as_junit(checks: Sequence[Check]) -> bytes:
    """A rule that could not be judged is an error, since CI pages show a skipped one as fine."""
    statuses = [check.status for check in checks]
    counts = {"failures": statuses.count("failed"), "errors": statuses.count("cannot tell")}
    attributes = {name: str(n) for name, n in (counts | {"tests": len(checks)}).items()}
    suites = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(suites, "testsuite", attributes, name="labelaudit")
    for check in checks:
        name = "".join(filter(str.isprintable, check.rule))
        case = ElementTree.SubElement(suite, "testcase", classname="labelaudit", name=name)
        if check.status == "passed":
            ElementTree.SubElement(case, "system-out").text = check.message
        else:
            tag = "failure" if check.status == "failed" else "error"
            ElementTree.SubElement(case, tag, message=check.message).text = check.message
    return ElementTree.tostring(suites, "utf-8", xml_declaration=True) + b"\n"


def as_markdown(checks: Sequence[Check]) -> bytes:
    rules = table(["Rule", "Result", ""], ((c.rule, c.status, c.message) for c in checks))
    return f"### labelaudit gate: {overall(checks)}\n\n{rules}\n\n".encode()
