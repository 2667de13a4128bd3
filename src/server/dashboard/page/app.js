// Finds out who the visitor is, and then shows the page that the address names.

import { sqlConsole } from "./console/console.js";
import { forgetAll, watchMemory } from "./console/memory.js";
import { placeInAddress } from "./core/names.js";
import { meetVisitor } from "./core/server.js";
import { View } from "./core/view.js";
import { drawFrame, listenToKeys } from "./frame.js";
import { dynamicTable, dynamicTables } from "./pages/dynamic.js";
import { showLogin } from "./pages/login.js";
import { overview } from "./pages/overview.js";
import { pipe } from "./pages/pipe.js";
import { pipes } from "./pages/pipes.js";
import { problems } from "./pages/problems.js";
import { start } from "./pages/start.js";
import { stream, streams } from "./pages/streams.js";
import { table } from "./pages/table.js";
import { tables } from "./pages/tables.js";
import { upkeep } from "./pages/upkeep.js";
import { failure } from "./widgets/pieces.js";

const LISTS = new Map(
  Object.entries({ problems, tables, dynamic: dynamicTables, pipes, streams, upkeep, start, sql: sqlConsole }),
);
const DETAILS = new Map(Object.entries({ tables: table, dynamic: dynamicTable, pipes: pipe, streams: stream }));
const RETRY_PAUSE = 2000;

const main = document.querySelector("main");
let view;

function open() {
  const [section = "", ...names] = placeInAddress();
  const page = (names.length >= 2 && DETAILS.get(section)) || LISTS.get(section) || overview;
  const state = view?.state;
  view?.close();
  view = new View(main, page, names, state, (shown) => drawFrame(section, shown));
  document.title = [names.slice(0, 2).join("."), page.title, "Moulin"].filter(Boolean).join(" · ");
  view.draw();
  view.refresh();
}

async function begin() {
  try {
    if (!(await meetVisitor())) {
      forgetAll();
      return showLogin(main);
    }
  } catch (error) {
    main.replaceChildren(failure(error.message));
    return setTimeout(begin, RETRY_PAUSE);
  }
  watchMemory();
  listenToKeys();
  addEventListener("hashchange", () => {
    open();
    scrollTo(0, 0);
    main.focus({ preventScroll: true });
  });
  document.addEventListener("visibilitychange", () => document.hidden || view.refresh());
  open();
}

begin();
