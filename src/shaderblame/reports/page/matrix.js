// The tests, with failures first. Only the rows on show are made.
const ROWS_A_STEP = 100;
const FILTERS = ["name", "verdict", "tests", "device", "compiler"];
const verdictOf = (cell) => cell && data.verdicts[cell[0]];
const SHARES = ["Coverage", "Compared"].map((name, i) => [name, i]).filter(([, i]) => data.rows.some((row) => row[3][i] !== null));

const tests = data.rows.map(([name, shaders, cells, shares], index) => {
  const names = shaders.map((shader) => data.shaders[shader]);
  const verdicts = cells.filter(Boolean).map(verdictOf);
  const rank = verdicts.some(failed) ? 0 : verdicts.includes("unsupported") ? 1 : 2;
  return { name, shaders: names, cells, shares, index, rank, causes: [], words: [name, ...names].join("\n").toLowerCase() };
});

function addCauses() {
  const add = (key, cause) => sets.get(key).rows.forEach((row) => tests[row].causes.push(cause));
  for (const card of data.cards) add(card.key, () => findingLink(card, "a", { title: card.title.join("") }, `${card.number}. `, card.whose && `(${card.whose}) `, prose(card.title)));
  for (const { key, cause } of data.porting) add(key, () => link("a", { at: key }, "Porting: ", prose(cause)));
  for (const { key, reason } of data.reasons) add(key, () => make("span", { title: reason.join("") }, "Not blamed: ", prose(reason)));
  add("unchecked", () => make("span.odd", "Checks nothing"));
}

function testDetail(test, columns) {
  const failures = columns.filter((column) => test.cells[column]?.[1]).map((column) => {
    const { log, outputs } = data.details[test.cells[column][1]];
    return make("div", make("h4", data.columns[column].slice(0, 2).join(" on ")), outputs.map(outputFigure), plainText(log));
  });
  const reasons = data.reasons.filter(({ key }) => sets.get(key).rows.includes(test.index));
  const facts = make(
    "dl.facts",
    fact(test.shaders[1] ? "Shaders" : "Shader", test.shaders.length ? test.shaders.map((name) => make("div", make("code", name))) : "not known"),
    reasons.map(({ reason, lines }) => fact("Not blamed", prose(reason), lines[test.index] && sourceLine(lines[test.index]))),
  );
  return make("tr.detail", make("td", { colspan: columns.length + 2 + SHARES.length }, facts, failures));
}

const shareCell = (name, share) => make(`td.${name}`, share !== null && [{ "data-label": name }, make(share < 1 ? "span.odd" : "span", percent(share))]);

function testRow(test, columns) {
  const result = (column) => {
    const cell = test.cells[column];
    const output = cell && data.details[cell[1]]?.outputs.find((each) => each.map);
    const label = { "data-label": data.columns[column].slice(0, 2).join(" on ") };
    return make("td.result", cell && [label, make(`span.${tone(verdictOf(cell))}`, verdictOf(cell), cell[2] && " (XFAIL)")], output && errorStrip(output, "svg.strip.small"));
  };
  const why = columns.map((column) => data.details[test.cells[column]?.[1]]?.why).find(Boolean);
  const head = make("button.head", { onclick: () => toggle("test", test.name, `test-${test.index}`) }, test.name);
  const row = make(
    "tr.test",
    { id: `test-${test.index}` },
    make("td.name", head),
    columns.map(result),
    SHARES.map(([name, i]) => shareCell(name.toLowerCase(), test.shares[i])),
    make("td.why", test.causes.length ? test.causes.map((cause) => make("div", cause())) : why && make("div.quiet", { title: why }, why)),
  );
  let detail;
  row.show = (view) => {
    const open = view.has("test", test.name);
    head.setAttribute("aria-expanded", open);
    open ? detail?.isConnected || row.after((detail ??= testDetail(test, columns))) : detail?.remove();
  };
  return row;
}

function chooseTests({ name, verdict, tests: set }, columns) {
  const words = name.toLowerCase().split(/\s+/).filter(Boolean);
  const wanted = (found) => found && (verdict === "failing" ? failed(found) : !verdict || found === verdict);
  const candidates = set ? sets.get(set).rows.map((row) => tests[row]) : tests;
  const chosen = candidates.filter((test) => words.every((word) => test.words.includes(word)) && columns.some((i) => wanted(verdictOf(test.cells[i]))));
  return chosen.sort((a, b) => a.rank - b.rank);
}

let listed = { filters: null, chosen: [], columns: [], rows: [] };

function listRows(end) {
  const rows = listed.chosen.slice(listed.rows.length, end).map((test) => testRow(test, listed.columns));
  byId("matrix").tBodies[0].append(...rows);
  listed.rows.push(...rows);
  listed.rows.forEach((row) => row.show(listed.view));
  byId("more").hidden = listed.rows.length === listed.chosen.length;
  return rows;
}

function showMatrix(view) {
  const filters = readFilters(byId("filters"), FILTERS, view);
  if (JSON.stringify(filters) !== listed.filters) {
    const columns = [...data.columns.keys()].filter((i) => [filters.compiler, filters.device].every((wanted, part) => !wanted || data.columns[i][part] === wanted));
    listed = { filters: JSON.stringify(filters), chosen: chooseTests(filters, columns), columns, rows: [] };
    const heads = columns.map((i) => make("th.result", data.columns[i][0], make("div.quiet", data.columns[i][1])));
    byId("matrix").tHead.replaceChildren(make("tr", make("th", "Test"), heads, SHARES.map(([name]) => make("th.share", name)), make("th", "Cause")));
    byId("matrix").tBodies[0].replaceChildren();
    byId("shown").textContent = `${number(listed.chosen.length)} of ${count(tests.length, "test")}`;
  }
  listed.view = view;
  const open = new Set(view.getAll("test"));
  listRows(Math.max(ROWS_A_STEP, history.state?.rows ?? 0, listed.chosen.findLastIndex((test) => open.has(test.name)) + 1));
}

function showFilters() {
  const form = byId("filters");
  const offer = (name, ...rest) => fillMenu(form.elements[name], ...rest);
  const distinct = (part) => [...new Set(data.columns.map((column) => column[part]))].map((name) => [name]);
  offer("verdict", "Any verdict", [["failing", "Any failure"], ...data.verdicts.map((verdict) => [verdict])]);
  offer("tests", "Any cause", data.sets.filter(([, set]) => set.rows.length).map(([key, set]) => [key, `${set.label} (${number(set.rows.length)})`]), 1);
  offer("compiler", "All compilers", distinct(0));
  offer("device", "All devices", distinct(1));

  let typed; // A word is one step of the history, not one for each letter.
  const filter = (values, typing) => {
    const view = currentView();
    for (const [name, value] of values) value ? view.set(name, value) : view.delete(name);
    view.delete("test");
    view.set("at", "tests");
    go(view, typing && typed === location.hash);
    typed = typing && location.hash;
  };
  form.oninput = ({ target }) => filter([[target.name, target.value]], target.name === "name");
  form.onsubmit = (event) => event.preventDefault();
  byId("clear").onclick = () => filter(FILTERS.map((name) => [name, ""]));
  byId("more").onclick = () => listRows(listed.rows.length + 5 * ROWS_A_STEP)[0].querySelector("button").focus();
}
