"""Test results as JUnit XML."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from xml.etree import ElementTree

from stageline.debug.cases import CaseResult

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def write_junit(path: Path, suites: Mapping[str, Sequence[CaseResult]]) -> None:
    """One suite for each test file."""
    root = ElementTree.Element("testsuites")
    for name, results in suites.items():
        counts = {"tests": str(len(results)), "failures": str(sum(bool(result.faults) for result in results))}
        suite = ElementTree.SubElement(
            root, "testsuite", counts, name=name, time=f"{sum(r.seconds for r in results):.3f}"
        )
        for result in results:
            details = {"classname": name, "name": result.name, "time": f"{result.seconds:.3f}"}
            case = ElementTree.SubElement(suite, "testcase", details, file=name, line=str(result.position.line))
            if result.faults:
                ElementTree.SubElement(case, "failure", message=result.faults[0]).text = "\n".join(result.faults)
    ElementTree.indent(root)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(_NOT_XML.sub("\ufffd", ElementTree.tostring(root, "unicode")) + "\n", "utf-8")
