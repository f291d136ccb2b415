// Tables that become a list of cards on a narrow screen, and the buttons that page through one.

import { button, el, number } from "../core/dom.js";

/** Columns are [heading, class], where the class sets the width. A row is a list of cells. */
export function table(columns, rows) {
  const heading = ([content, kind = ""]) => el(`th.${kind}`, { scope: "col" }, content);
  const cell = (content, index) => {
    const [label, kind = ""] = columns[index];
    return el(`td.${kind}`, { "data-label": typeof label === "string" && label }, content);
  };
  return el("table.list", el("thead", el("tr", columns.map(heading))), el("tbody", rows.map((cells) => el("tr", cells.map(cell)))));
}

/** `turn` is given -1 or 1. Where the total is not known, `hasMore` says whether a page follows. */
export function pager({ start, shown, total, hasMore = start + shown < total }, turn) {
  if (!start && !hasMore) return null;
  const range = `${number(start + 1)}–${number(start + shown)}${total === undefined ? "" : ` of ${number(total)}`}`;
  return el("div.pager", el("span.muted", range), button("Previous", () => turn(-1), { disabled: !start && "" }), button("Next", () => turn(1), { disabled: !hasMore && "" }));
}
