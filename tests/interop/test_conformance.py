"""Apache Iceberg's REST Compatibility Kit, which tries a catalog through the Java client."""

import re
import subprocess
from xml.etree import ElementTree

from support.harness import ROOT, TIMEOUT
from support.servers.java import JAVA

# The kit commits files that do not exist, and asks for what docs/reference/iceberg-rest.md says that Moulin refuses.
REFUSALS = re.compile(
    "is outside the table's folder|too small to be a Parquet file|leave out the location|"
    "the location and the UUID of .* cannot be changed|format-version cannot be"
)
# It moves a metadata file away and expects the load to fail, but the server has the file in memory.
OTHERS = {"testLoadTableWithMissingMetadataFile(Path)"}


def test_the_kit_fails_only_where_moulin_refuses_on_purpose(lake, tmp_path):
    settings = {
        "uri": f"http://127.0.0.1:{lake.serve().port}",
        "rck.local": "false",
        "rck.requires-namespace-create": "true",
        "rck.supports-serverside-retry": "false",
        "rck.overrides-requested-location": "true",
    }
    command = [*JAVA, "-cp", f"{ROOT}/.env/interop-jars/conformance/*"]
    command += [f"-D{name}={value}" for name, value in settings.items()]
    command += ["org.junit.platform.console.ConsoleLauncher", "execute", "--reports-dir", tmp_path]
    command += ["--select-class", "org.apache.iceberg.rest.RESTCompatibilityKitCatalogTests"]
    subprocess.run(command, cwd=tmp_path, timeout=TIMEOUT, check=False)

    passed, unexplained = 0, {}
    for case in ElementTree.parse(tmp_path / "TEST-junit-jupiter.xml").iter("testcase"):
        faults = [child.text for child in case if child.tag in ("failure", "error")]
        passed += not faults and case.find("skipped") is None
        if faults and not REFUSALS.search(faults[0]) and case.get("name") not in OTHERS:
            unexplained[case.get("name")] = faults[0][:1000]
    assert unexplained == {}
    assert passed >= 54
