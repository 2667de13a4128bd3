"""How the tests start Java."""

from support.harness import ROOT

JAVA_HOME = ROOT / ".env/servers/lib/jvm"
# These runs are too short for the second compiler or a parallel collector to pay. Much of each is the loading of
# classes, which come from pinned releases and need no verifying.
JVM_OPTIONS = [
    "-XX:+UseSerialGC",
    "-XX:TieredStopAtLevel=1",
    "-XX:+UnlockDiagnosticVMOptions",
    "-XX:-BytecodeVerificationRemote",
    "-XX:-UsePerfData",
    "-Djava.net.preferIPv4Stack=true",
]
JAVA = [JAVA_HOME / "bin/java", *JVM_OPTIONS]
