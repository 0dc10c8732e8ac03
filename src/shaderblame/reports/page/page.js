"use strict";
// Test names and messages are users' text: they reach the page only as text nodes.
const data = JSON.parse(document.getElementById("data").textContent);
const ROWS_A_STEP = 200;
const QUIET_VERDICTS = ["pass", "skipped", "unsupported"];
const byId = (id) => document.getElementById(id);
const count = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;
const verdictOf = (cell) => (cell === null ? null : data.verdicts[Array.isArray(cell) ? cell[0] : cell]);

function make(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  element.append(...children.flat().filter((child) => child));
  return element;
}

function button(selector, label, onclick) {
  return Object.assign(make(selector, label), { onclick });
}

const withCode = (markdown) => markdown.split("`").map((part, i) => (i % 2 ? make("code", part) : part));
const folded = (label, ...children) => make("details", make("summary", label), ...children);
const captioned = (caption, ...children) => make("div", make("h4", caption), ...children);

function listing(text, language) {
  const marks = language === "diff" ? { "+": "span.added", "-": "span.removed" } : {};
  return make("pre", text.split("\n").map((line) => make(marks[line[0]] || "span", line + "\n")));
}

function errorPicture(slices, width) {
  const canvas = Object.assign(make("canvas"), { width, height: Math.ceil(slices.length / width) });
  const pen = canvas.getContext("2d");
  [...slices].forEach((digit, i) => {
    pen.fillStyle = digit === "0" ? "rgb(26 127 69 / 0.22)" : `rgb(214 48 43 / ${0.35 + 0.072 * digit})`;
    pen.fillRect(i % width, Math.floor(i / width), 1, 1);
  });
  return canvas;
}

function tensorFigure([buffer, sizes, mismatched, elements, slices]) {
  const exact = slices.length === elements;
  const lastSize = sizes.findLast((size) => size > 1) || slices.length;
  const canvas = errorPicture(slices, Math.min(exact && lastSize * 16 >= elements ? lastSize : 32, 64));
  canvas.style.width = `${canvas.width * 14}px`;
  const unit = exact ? "one element" : `about ${count(Math.round(elements / slices.length), "element")}`;
  const caption = `${buffer} [${sizes}]: ${mismatched} of ${elements} wrong. A square is ${unit}, in row-major order.`;
  return make("figure", canvas, make("figcaption.quiet", caption));
}

async function copy(text, source) {
  try {
    await navigator.clipboard.writeText(text);
    source.textContent = "Copied";
  } catch {
    source.textContent = "The browser refused: open issue.md";
  }
}

function showTestsOf(number) {
  byId("by-finding").value = number;
  showMatrix();
  byId("results").scrollIntoView();
}

function findingCard(card, number) {
  const finding = card.finding;
  const link = (path, label) => path && Object.assign(make("a", label), { href: path });
  const facts = [`stage: ${finding.stage || "unknown"}`, `fails on ${finding.devices.join(", ")}`];
  if (finding.passes_on.length) facts.push(`passes on ${finding.passes_on.join(", ")}`);
  if (finding.known) facts.push("known");
  const versions = Object.entries(finding.compilers).map(([name, verdict]) => make(`span.tag.${verdict}`, `${name}: ${verdict}`));
  const tests = new Set(finding.tests);
  const sample = data.rows.find(([test, cells]) => tests.has(test) && cells.some((cell) => cell?.[2]?.length));
  const pictures = sample && sample[1].find((cell) => cell?.[2]?.length)[2].map(tensorFigure);
  return make(
    "article",
    make("h3", `${number + 1}. `, withCode(finding.title.replace("[HLSL] ", ""))),
    make("div.bar", make("span.tag", finding.kind), facts.map((fact) => make("span.tag.plain", fact)), versions),
    finding.signature && make("p", make("code", finding.signature)),
    make("ul", [card.stageEvidence, ...finding.evidence].filter((line) => line).map((line) => make("li", withCode(line)))),
    make(
      "div.sides",
      card.source && captioned("Reduced shader", listing(card.source.trimEnd())),
      make("div", captioned("What happens", listing(card.values)), sample && captioned(`Where ${sample[0]} is wrong`, pictures)),
    ),
    card.ir.map(([caption, language, text]) => Object.assign(folded(`IR: ${caption}`, listing(text, language)), { open: language === "diff" })),
    folded(count(finding.shaders.length, "shader"), make("pre", finding.shaders.join("\n"))),
    folded("Command that shows it", make("pre", card.command)),
    make(
      "div.bar",
      button("button.copy", "Copy issue", (event) => copy(card.issue, event.target)),
      button("button", `Show ${count(finding.tests.length, "test")}`, () => showTestsOf(number)),
      link(finding.issue, "issue.md"),
      link(finding.reproducer, "reproducer.test"),
    ),
  );
}

function toggleDetail(row, cell) {
  const open = row.nextSibling?.shownCell;
  if (open) row.nextSibling.remove();
  if (open === cell) return;
  const text = data.texts[cell[1]] || "The full text is in triage.json.";
  const detail = Object.assign(make("td", cell[2].map(tensorFigure), make("pre", text)), { colSpan: row.children.length });
  row.after(Object.assign(make("tr.detail", detail), { shownCell: cell }));
}

function matrixRow([test, cells], columns) {
  const row = make("tr", make("td", test));
  for (const cell of columns.map((column) => cells[column])) {
    const verdict = verdictOf(cell);
    if (!Array.isArray(cell)) row.append(make("td", verdict && make(`span.tag.${verdict}`, verdict)));
    else {
      const strips = cell[2].slice(0, 1).map((tensor) => errorPicture(tensor[4], tensor[4].length));
      row.append(make("td", button(`button.tag.${verdict}`, verdict, () => toggleDetail(row, cell)), strips));
    }
  }
  return row;
}

function showMatrix() {
  const [name, verdict, device, compiler, finding] = ["name", "verdict", "device", "compiler", "finding"].map((id) => byId(`by-${id}`).value);
  const columns = [...data.columns.keys()].filter((i) => [compiler, device].every((wanted, part) => !wanted || data.columns[i][part] === wanted));
  const tests = finding && new Set(data.cards[finding].finding.tests);
  const wanted = (found) => found && (verdict === "failing" ? !QUIET_VERDICTS.includes(found) : !verdict || found === verdict);
  const rows = data.rows.filter(
    ([test, cells]) =>
      test.toLowerCase().includes(name.toLowerCase()) && (!tests || tests.has(test)) && columns.some((i) => wanted(verdictOf(cells[i]))),
  );
  const [head, body] = byId("matrix").children;
  head.replaceChildren(make("tr", make("th", "Test"), columns.map((i) => make("th", data.columns[i].join(" on ")))));
  body.replaceChildren();
  let shown = 0;
  byId("more").onclick = () => {
    body.append(...rows.slice(shown, (shown += ROWS_A_STEP)).map((row) => matrixRow(row, columns)));
    byId("more").hidden = shown >= rows.length;
  };
  byId("more").onclick();
  byId("shown").textContent = `${rows.length.toLocaleString("en")} of ${count(data.rows.length, "test")}`;
}

function showHeader() {
  byId("headline").textContent = `${data.compilers[0].name}: ${count(data.cards.length, "finding")} in ${count(data.rows.length, "test")}`;
  const parts = [`suite ${data.suite.names.join(", ")}`, ...data.compilers.map((c) => c.version), ...data.devices.map((d) => d.description)];
  byId("setting").textContent = [data.tool, ...parts].join(" · ");
  data.columns.forEach((column, i) => {
    if (column[0] !== data.compilers[0].name) return;
    const totals = new Map(data.verdicts.map((verdict) => [verdict, 0]));
    for (const [, cells] of data.rows) if (cells[i] !== null) totals.set(verdictOf(cells[i]), totals.get(verdictOf(cells[i])) + 1);
    const tags = [...totals].filter(([, n]) => n).map(([verdict, n]) => make(`span.tag.${verdict}`, `${n.toLocaleString("en")} ${verdict}`));
    byId("totals").append(make("div.bar", column[1], tags));
  });
}

function showUnblamed() {
  const reasons = new Map(data.unblamed.map(({ reason }) => [reason, []]));
  for (const { test, device, reason } of data.unblamed) reasons.get(reason).push(`${test} on ${device}`);
  const lists = [...reasons].map(([reason, tests]) => folded(`${count(tests.length, "failure")}: ${reason}`, make("pre", tests.join("\n"))));
  if (lists.length) byId("unblamed").append(make("h2", "Failures that blame no shader"), ...lists);
}

function offer(id, anything, choices) {
  byId(id).append(new Option(anything, ""), ...choices.map(([label, value]) => new Option(label, value)));
}

const distinct = (part) => [...new Set(data.columns.map((column) => column[part]))].map((name) => [name, name]);
offer("by-verdict", "Any verdict", [["Any failure", "failing"], ...data.verdicts.map((verdict) => [verdict, verdict])]);
offer("by-compiler", "All compilers", distinct(0));
offer("by-device", "All devices", distinct(1));
offer("by-finding", "Any finding or none", data.cards.map((card, i) => [`Finding ${i + 1}: ${card.finding.kind}`, i]));
if (data.cards.length) byId("by-verdict").value = "failing";
byId("results").querySelector(".bar").oninput = showMatrix;
showHeader();
byId("findings").append(...data.cards.map(findingCard));
showUnblamed();
showMatrix();
