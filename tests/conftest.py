import contextlib
import re

import pytest

from support.dashboard import browser, running_browser  # noqa: F401
from support.feeds import feed, file_feed, topic_feed  # noqa: F401
from support.harness import BUILD, Lake
from support.servers.postgres import postgres
from support.sources import mirror, own_source, source  # noqa: F401


@pytest.fixture
def reporting_programs():
    """A pattern for the names of the programs whose reports count."""
    return "(?!planted).*"


@pytest.fixture(autouse=True)
def no_sanitizer_reports(reporting_programs):
    """Fails the test if any process has reported. With several workers, a report's command line tells whose it is."""
    yield
    texts = []
    for report in sorted(BUILD.glob("reports/report.*")):
        if re.fullmatch(rf"report\.{reporting_programs}\.\d+", report.name):
            with contextlib.suppress(FileNotFoundError):
                # Kept, as its process may not have finished writing it.
                texts.append(report.rename(report.with_name("seen." + report.name)).read_text(errors="replace"))
    if texts:
        pytest.fail("\n".join(texts), pytrace=False)


@pytest.fixture(autouse=True)
def catalog_kind():
    """Where `lake` keeps its catalog. harness.on_both_catalogs and on_postgres override it."""
    return "sqlite"


@pytest.fixture
def make_database():
    """Makes empty PostgreSQL databases, and gives their URLs."""
    with contextlib.ExitStack() as stack:
        yield lambda options="": stack.enter_context(postgres().database(options))


@pytest.fixture
def make_lake(request, tmp_path, catalog_kind, make_database):
    """Makes lakes whose processes are ended, and whose tables are checked, when the test is over."""
    lakes, reuses_processes = [], bool(request.node.get_closest_marker("reuses_processes"))

    def make(name="lake", kind=catalog_kind):
        lakes.append(Lake(tmp_path / name, make_database() if kind == "postgres" else None, reuses_processes))
        return lakes[-1]

    yield make
    with contextlib.ExitStack() as stack:
        for lake in lakes:
            stack.callback(lake.stop_processes)
    for lake in lakes:
        if lake.expect_sound and (lake.url or lake.path.exists()):
            lake.run("check")


@pytest.fixture
def lake(make_lake):
    return make_lake()


@pytest.fixture
def inbox(tmp_path):
    return tmp_path / "in"
