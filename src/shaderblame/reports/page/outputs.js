// A wrong output: its values, its pictures, and where its errors lie.
const RANGES_NAMED = 6;
const VALUES_IN_A_TABLE = 8;

// [first, end, level]. Slices differ in length, so each is placed by its own elements.
function wrongSlices({ map, total }) {
  const edge = (i) => Math.floor((i * total) / map.length);
  return [...map].map((digit, i) => [edge(i), edge(i + 1), Number(digit)]).filter((slice) => slice[2]);
}

const rangeName = ([first, end]) => (end - first > 1 ? `${first}–${end - 1}` : `${first}`);

function errorStrip(output, selector = "svg.strip") {
  const marks = wrongSlices(output).map(([first, end, level]) =>
    make("rect", { x: first, width: end - first, height: 1, opacity: 0.55 + 0.05 * level }, make("title", rangeName([first, end]))),
  );
  return make(selector, { viewBox: `0 0 ${output.total} 1`, preserveAspectRatio: "none", "aria-hidden": true }, marks);
}

function errorGrid(output, columns) {
  const cells = [...output.map].map((digit, i) => make(digit === "0" ? "i" : "i.wrong", { title: i }));
  return make("div.grid", { style: `grid-template-columns: repeat(${columns}, minmax(0, 14px))`, "aria-hidden": true }, cells);
}

function errorMap(output) {
  const ranges = [];
  for (const [first, end] of wrongSlices(output)) ranges.at(-1)?.[1] === first ? (ranges.at(-1)[1] = end) : ranges.push([first, end]);
  const exact = output.map.length === output.total;
  const columns = output.sizes.findLast((size) => size > 1);
  const where = ranges.slice(0, RANGES_NAMED).map(rangeName).join(", ") + (ranges.length > RANGES_NAMED ? ", …" : "");
  const shape = output.sizes.length > 1 ? ` (${output.sizes.join(" × ")})` : "";
  return make(
    "figure.errors",
    exact && columns < output.total && columns <= 64 && output.total / columns <= 16 ? errorGrid(output, columns) : errorStrip(output),
    make("figcaption", `${number(output.wrong)} of ${count(output.total, "element")}${shape} wrong, ${exact ? "at" : "within"} ${where}`),
  );
}

// The values from `lead` places before the first wrong one. Floats may differ and still be right.
function valuesOnShow(output, lead, most) {
  const all = output.expected.map((expected, i) => ({ index: output.first + i, expected, actual: output.actual[i], wrong: output.marked.includes(i) }));
  const start = all.length <= most ? 0 : Math.max((output.marked[0] ?? 0) - lead, 0);
  return all.slice(start, start + most);
}

function valueTable(values) {
  const row = (name, cells) => make("tr", make("th", name), cells);
  const side = (name, mark) => row(name, values.map((value) => make(value.wrong ? `td.${mark}` : "td", value[name])));
  const rows = [row("", values.map(({ index }) => make("td.quiet", `${index}`))), side("expected", "good"), side("actual", "bad")];
  return make("div.scroll", { tabindex: 0 }, make("table.values", rows));
}

function pictures(images) {
  const figure = (name, i) => make("figure", make("img", { src: `data:image/png;base64,${images[i]}`, alt: name }), make("figcaption", name));
  return make("div.pictures", ["expected", "actual", "difference"].map(figure));
}

function outputFigure(output) {
  const values = output.expected ? valuesOnShow(output, 1, VALUES_IN_A_TABLE) : [];
  return captioned(
    ["Output ", make("code", output.name)],
    output.pictures?.length > 0 && pictures(output.pictures),
    values.length > 0 && valueTable(values),
    output.map && values.length < output.total && errorMap(output),
  );
}
