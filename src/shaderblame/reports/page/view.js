// The URL's fragment is the whole view: the filters, what is open, and `at`, the place that a link leads to.
const currentView = () => new URLSearchParams(location.hash.slice(1));
const viewers = [];
const show = () => viewers.forEach((viewer) => viewer(currentView()));

function reveal() {
  const view = currentView();
  const first = view.has("finding") ? `finding-${cardOf(view.get("finding"))?.key}` : FINDING_FILTERS.some((name) => view.has(name)) ? "findings" : view.size ? "tests" : "";
  const place = byId("absent").hidden ? byId(view.get("at") || first) : byId("findings");
  place?.scrollIntoView();
  place?.querySelector("h2, button")?.focus({ preventScroll: true });
}

// The entry that is left remembers how many tests were listed and where the focus was, for the Back button.
function go(view, replace) {
  if (!replace) history.replaceState({ rows: listed.rows.length, focus: placeOf(document.activeElement) }, "");
  history[replace ? "replaceState" : "pushState"]({}, "", `#${new URLSearchParams(view)}`);
  show();
}

const CONTROLS = "a, button, input, select";

function placeOf(control) {
  const holder = control.parentElement?.closest("[id]");
  return holder && [holder.id, [...holder.querySelectorAll(CONTROLS)].indexOf(control)];
}

// Set the menus and fields of a form from the view, and return their values.
function readFilters(form, names, view) {
  for (const name of names) {
    const control = form.elements[name];
    if (control.value !== (view.get(name) ?? "")) control.value = view.get(name) ?? "";
    if (control.selectedIndex < 0) control.value = ""; // the link was to another report
  }
  return Object.fromEntries(names.map((name) => [name, form.elements[name].value]));
}

function jump(view) {
  go(view);
  reveal();
}

function link(selector, view, ...children) {
  const onclick = (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    jump(typeof view === "function" ? view() : view);
  };
  return make(selector, { href: `#${new URLSearchParams(typeof view === "function" ? view() : view)}`, onclick }, children);
}

function toggle(name, value, at) {
  const view = currentView();
  view.has(name, value) ? view.delete(name, value) : view.append(name, value);
  view.set("at", at);
  go(view);
}

function showTestsButton(key) {
  const open = () => currentView().getAll("finding").map((finding) => ["finding", finding]);
  const onclick = () => jump([...open(), ["tests", key], ["at", "tests"]]);
  return make("button", { onclick }, `Show ${count(sets.get(key).rows.length, "test")}`);
}

// An entry of the history that has been shown before has a state, and the browser restores its scrolling.
function arrive() {
  show();
  if (!history.state) {
    reveal();
    history.replaceState({}, "");
  } else if (history.state.focus) {
    const [id, index] = history.state.focus;
    byId(id)?.querySelectorAll(CONTROLS)[index]?.focus();
  }
}
