"""Writes findings as JUnit XML. An unknown verdict is a failure, so that it cannot pass for a proof."""

from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from verifair.report.ci.findings import Finding
from verifair.results.page import printable


def junit(findings: Sequence[Finding]) -> str:
    root = Element("testsuites")
    suite = SubElement(root, "testsuite", name="verifair")
    for finding in findings:
        name, seconds = printable(finding.name), f"{finding.seconds:.3f}"
        case = SubElement(suite, "testcase", classname="verifair", name=name, time=seconds)
        if finding.has_passed:
            details = SubElement(case, "system-out")
        else:
            tag = "error" if finding.ending in ("error", "fault") else "failure"
            details = SubElement(case, tag, message=printable(finding.summary), type=finding.ending)
        details.text = str(finding.page)
    tags = {"tests": "testcase", "failures": "failure", "errors": "error"}
    counts = {name: str(len(suite.findall(f".//{tag}"))) for name, tag in tags.items()}
    for element in (root, suite):
        element.attrib |= counts | {"time": f"{sum(finding.seconds for finding in findings):.3f}"}
    indent(root)
    return '<?xml version="1.0" encoding="utf-8"?>\n' + tostring(root).decode("ascii")
