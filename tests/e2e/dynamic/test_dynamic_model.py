"""Random queries as dynamic tables, under random writes. DYNAMIC_SEEDS=0:500 runs more."""

import json
import os
import random

import pytest

from support.checksums import edit_catalog
from support.harness import in_sqlite
from support.model.queries import SCHEMA, Queries, Writes

SEEDS = range(*map(int, os.environ.get("DYNAMIC_SEEDS", "0:6").split(":")))


class Run:
    def __init__(self, lake, seed, tables=8):
        self.session = lake.session()
        self.random, self.writes = random.Random(seed), Writes(seed)
        self.session.rows(f"{SCHEMA}; {self.writes.fill()}")
        queries, self.tables, self.texts = Queries(seed), {}, []
        for number in range(tables):
            name, is_final = f"d{number}", number % 4 == 3
            query = (queries.final_query if is_final else queries.query)(self.random.randint(1, 3))
            self.session.rows(f"CREATE DYNAMIC TABLE {name} AS {query}")
            # In views of their own, so that no dynamic table's rows are taken on trust.
            self.session.rows(f"CREATE VIEW {name}_query AS {self.over_views(query)}")
            self.tables[name] = (query, "FULL" if queries.whole else "INCREMENTAL")
            if not is_final and self.random.random() < 0.4:
                queries.leaves.append(name)

    def over_views(self, query):
        for name in self.tables:
            query = query.replace(f"FROM {name}", f"FROM {name}_query")
        return query

    def write(self):
        for _ in range(self.random.randint(1, 4)):
            self.texts.append(self.writes.step())
            self.session.rows(self.texts[-1])

    def check(self, name):
        self.session.rows(f"REFRESH DYNAMIC TABLE {name}")
        query, _ = self.tables[name]
        story = f"{name}: {query}\nafter {self.texts[-6:]}"
        extra = self.session.rows(f"FROM {name} EXCEPT ALL FROM {name}_query")
        missing = self.session.rows(f"FROM {name}_query EXCEPT ALL FROM {name}")
        assert (extra, missing) == ([], []), story

    def check_modes(self):
        refreshes = self.session.rows(
            "SELECT DISTINCT table_name, mode, reason FROM information_schema.dynamic_table_refreshes "
            "WHERE reason IS DISTINCT FROM 'it is the first refresh'"
        )
        assert refreshes
        for name, mode, reason in refreshes:
            query, expected = self.tables[name]
            assert mode == expected, f"{name}: {query}\n{reason}"
            assert mode == "INCREMENTAL" or reason.startswith("the query has "), f"{name}: {query}\n{reason}"


@pytest.mark.parametrize("seed", SEEDS)
def test_a_dynamic_table_equals_its_query_after_each_refresh(lake, seed):
    run = Run(lake, seed)
    for _ in range(8):
        run.write()
        for name in run.tables:
            if run.random.random() < 0.75:
                run.check(name)
    run.check_modes()
    run.session.end()


def test_the_model_finds_a_refresh_that_passes_over_a_change(lake):
    run = Run(lake, 0)
    with pytest.raises(AssertionError, match=r"d\d: "):
        for _ in range(8):
            run.write()
            # The planted fault: each table takes itself to have seen the last write of each source.
            for owner, text in in_sqlite(
                lake, "SELECT id, definition FROM moulin_objects WHERE kind = 'dynamic table'"
            ):
                record = json.loads(text)
                for source in record["progress"]["sources"]:
                    ((last,),) = in_sqlite(lake, "SELECT last_txn FROM moulin_tables WHERE id = ?", source["id"])
                    source["version"]["txn"] = min(last, source["version"]["txn"] + 1)
                edit_catalog(
                    lake,
                    "moulin_objects",
                    "UPDATE moulin_objects SET definition = ? WHERE id = ?",
                    json.dumps(record),
                    owner,
                )
            for name in run.tables:
                run.check(name)
