// The heading, and the sections between the findings and the tests.
const LINES_LISTED = 500;

function showHeading() {
  const [suspect] = data.compilers;
  const own = data.cards.filter((card) => !card.whose).length;
  const undecided = data.cards.filter((card) => card.finding.compiler === null).length;
  const others = data.cards.length - own - undecided;
  const since = data.since ? ` since ${data.since}` : "";
  const refused = new Set(data.porting.flatMap(({ key }) => sets.get(key).rows)).size;
  const fresh = data.cards.filter((card) => !card.finding.known).length;
  const headline = `${own ? count(own, "finding") : "No findings"} in ${suspect.name}${since}${others ? `, ${others} in the baseline` : ""}${undecided ? `, ${count(undecided, "disagreement")}` : ""}${refused ? `; ${count(refused, "shader")} to port` : ""}`;
  byId("headline").append(headline, data.compared && data.cards.length ? make(fresh ? "span.tag.new" : "span.tag.good", `${fresh || "none"} new`) : "");
  document.querySelector("nav b").textContent = data.tool;
  document.title = `${headline} · shaderblame`;
  const date = new Date(data.date);
  const when = isNaN(date) ? data.date : date.toLocaleString("en-GB", data.date.length > 10 ? { dateStyle: "long", timeStyle: "short" } : { dateStyle: "long", timeZone: "UTC" });
  const tests = data.fuzz ? count(data.fuzz.programs, "random program") : `${count(data.rows.length, "test")} of ${data.suite.names.slice(0, 5).join(", ")}${data.suite.names[5] ? ", …" : ""}`;
  byId("date").append(make("time", { datetime: data.date }, when), ` · ${tests}`);
  byId("setting").append(...[...data.compilers.map((c) => fact(c.name, c.version)), ...data.devices.map((d) => fact(d.name, d.description))].flat());
}

function showTotals() {
  data.columns.forEach(([compiler, device, underTest], column) => {
    if (!underTest) return;
    const totals = data.verdicts.map((verdict) => [verdict, 0]);
    for (const row of data.rows) if (row[2][column]) totals[row[2][column][0]][1] += 1;
    const present = totals.filter(([, n]) => n);
    const parts = present.map(([verdict, n]) => make(`i.${tone(verdict)}`, { style: `flex-grow: ${n}`, title: verdict }));
    const links = present.map(([verdict, n]) => link(`a.${tone(verdict)}`, { verdict, device, compiler }, make("b", number(n)), ` ${verdict}`));
    byId("totals").append(make("div.total", make("div.bar", make("span", device), links), make("div.shares", parts)));
  });
}

function showNotices() {
  const tests = (key) => link("a", { tests: key }, count(sets.get(key).rows.length, "test"));
  const any = (key) => sets.get(key).rows.length > 0;
  const coverages = data.rows.map((row) => row[3][0]).filter((share) => share !== null);
  const mean = coverages.reduce((sum, share) => sum + share, 0) / coverages.length;
  const list = ([heading, lines]) => folded(`${heading} (${number(lines.length)})`, plainText([...lines.slice(0, LINES_LISTED), lines[LINES_LISTED] ? "…" : ""].join("\n")));
  const notices = [
    any("new") && ["New failures in ", tests("new"), "."],
    any("unchecked") && ["Nothing is checked in ", tests("unchecked"), ": a pass there shows only that the shader ran."],
    coverages.length > 0 && [`Drawn inputs reach ${percent(mean)} of a shader's blocks on average`, any("uncovered") && [", and miss some in ", tests("uncovered")], "."],
    any("partly-compared") && ["Not all written outputs were compared in ", tests("partly-compared"), "."],
    data.noBackEnd && `No DirectX back end ran: ${data.compilers[0].name} gave LLVM IR in place of DXIL.`,
    ...Object.entries(data.changes).map(list),
  ];
  byId("notices").append(...notices.filter(Boolean).map((notice) => make("li", notice)));
}

function duration(seconds) {
  return seconds < 120 ? `${Math.round(seconds)} s` : seconds < 7200 ? `${+(seconds / 60).toFixed(1)} min` : `${+(seconds / 3600).toFixed(1)} h`;
}

function fuzzChart(fuzz, found) {
  const x = (seconds) => Math.min((100 * seconds) / (fuzz.seconds || 1), 100);
  const y = (part, whole) => 100 - (100 * part) / (whole || 1);
  const programs = `M0 100${fuzz.timeline.map(([seconds, n]) => `L${x(seconds)} ${y(n, fuzz.programs)}`).join("")}L100 0V100Z`;
  const steps = `M0 100${found.map((card, i) => `H${x(card.finding.found_after)}V${y(i + 1, found.length)}`).join("")}H100`;
  const marker = (card, i) => {
    const label = `Finding ${card.number}, after ${duration(card.finding.found_after)}: ${card.title.join("")}`;
    const style = `left: ${x(card.finding.found_after)}%; top: ${y(i + 1, found.length)}%`;
    return findingLink(card, `a.marker.${card.finding.known ? "known" : ""}.${found.length > 15 ? "small" : ""}`, { style, title: label, "aria-label": label }, `${card.number}`);
  };
  const height = Math.max(180, found.length * (found.length > 15 ? 10 : 22)); // a row for each marker, so that none covers another
  const drawing = make("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none" }, make("path.programs", { d: programs }), make("path.steps", { d: steps }));
  return make(
    "figure.timeline",
    make("div.axis", make("span.bad", count(found.length, "finding")), make("span", `${count(fuzz.programs, "program")} (shaded)`)),
    make("div.chart", { style: `height: ${height}px` }, drawing, found.map(marker)),
    make("div.axis", [0, 0.25, 0.5, 0.75, 1].map((share) => make("span", duration(share * fuzz.seconds)))),
  );
}

function showFuzzing(fuzz) {
  const found = data.cards.filter((card) => card.finding.found_after !== null).sort((a, b) => a.finding.found_after - b.finding.found_after);
  const last = found.length ? ` The last finding came after ${duration(found.at(-1).finding.found_after)}.` : "";
  const pairs = `, with ${number(fuzz.pairs_covered)} of ${number(fuzz.pairs_possible)} pairs of features.`;
  const cause = (id) => (cardOf(id) ? findingLink(cardOf(id), "a", prose(cardOf(id).title)) : `the known bug ${id}`);
  const givenUp = fuzz.given_up.map(({ features, findings, programs, share }) =>
    fact(features.join(" + "), `Left out of ${percent(share)} of the ${programs} programs, because of:`, findings.map((id) => make("div", cause(id)))),
  );
  byId("filters").before(make("p.quiet", "Of the programs, only those whose failures were examined are listed."));
  byId("fuzzing").hidden = false;
  byId("fuzzing").append(
    make(
      "div",
      make("p", `${count(fuzz.programs, "program")} ran in ${duration(fuzz.seconds)}${pairs}${last}`),
      fuzzChart(fuzz, found),
      fuzz.pairs_missed.length > 0 && folded("Pairs of features that no program had", plainText(fuzz.pairs_missed.map((pair) => pair.join(" + ")).join("\n"))),
      givenUp.length > 0 && folded("Features that the run gave up", make("dl.facts", givenUp)),
    ),
  );
}

function showCauses(section, introduction, items) {
  byId(section).hidden = !items.length;
  byId(section).append(make("p.quiet", introduction), make("ul.list", items));
}

const causeItem = (key, ...parts) => make("li.cause", { id: key }, make("div", parts), showTestsButton(key));

function refusalItem({ key, refusal, cause, advice }) {
  const kind = { bug: "bad", "possible bug": "bad", "missing feature": "odd" }[refusal.kind] ?? "plain";
  return causeItem(
    key,
    make("p", make("b", prose(cause)), " ", make(`span.tag.${kind}`, refusal.kind)),
    make("p", prose(advice), refusal.patched && [" ", make("code", "port.patch"), " has edits for it."]),
    refusal.line && sourceLine(refusal.line),
    folded("The compiler's message", plainText(refusal.message, true)),
  );
}

function showOverview() {
  showHeading();
  data.fuzz ? showFuzzing(data.fuzz) : showTotals();
  showNotices();
  showCauses("porting", `Why ${data.compilers[0].name} refuses shaders that the baseline compiles.`, data.porting.map(refusalItem));
  const reasonItem = ({ key, reason, lines }) => causeItem(key, make("p", prose(reason)), Object.values(lines).slice(0, 1).map(sourceLine));
  showCauses("unblamed", "These failures cannot be held against the compiler.", data.reasons.map(reasonItem));
}

function showNavigation() {
  for (const section of document.querySelectorAll("section:not([hidden])")) {
    const view = () => [...[...currentView()].filter(([name]) => name !== "at"), ["at", section.id]];
    document.querySelector("nav").append(link("a", view, section.querySelector("h2").textContent));
  }
}
