// The URL's fragment is the whole view: the filters, what is open, and `at`, the place that a link leads to.
const currentView = () => new URLSearchParams(location.hash.slice(1));
const viewers = [];
const show = () => viewers.forEach((viewer) => viewer(currentView()));

function reveal() {
  const view = currentView();
  const at = view.get("at") || (view.has("finding") ? `finding-${view.get("finding")}` : view.size ? "tests" : "");
  const place = byId(at);
  place?.scrollIntoView();
  place?.querySelector("h2, button")?.focus({ preventScroll: true });
}

function go(view, replace) {
  history[replace ? "replaceState" : "pushState"]({}, "", `#${new URLSearchParams(view)}`);
  show();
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
  if (history.state) return;
  reveal();
  history.replaceState({}, "");
}
