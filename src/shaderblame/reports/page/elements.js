// Names and messages are users' text: they reach the page only as text nodes.
const data = JSON.parse(document.getElementById("data").textContent);
const sets = new Map(data.sets);
const byId = (id) => document.getElementById(id);
const number = (n) => n.toLocaleString("en");
const count = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;
const percent = (share) => `${Math.floor(100 * share + 1e-9)}%`;
const failed = (verdict) => !["pass", "skipped", "unsupported"].includes(verdict);
const tone = (verdict) => (verdict === "pass" ? "good" : ["flaky", "inconclusive"].includes(verdict) ? "odd" : failed(verdict) ? "bad" : "plain");
const SVG_TAGS = ["svg", "rect", "path", "title"];

// make("a.quiet", {href}, child, [child, ...]). False and empty children are left out.
function make(selector, ...parts) {
  const [tag, ...classes] = selector.split(".");
  const element = SVG_TAGS.includes(tag) ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  element.classList.add(...classes.filter(Boolean));
  for (const part of parts.flat(Infinity).filter(Boolean)) {
    if (part.constructor !== Object) element.append(part);
    else for (const [name, value] of Object.entries(part)) name.startsWith("on") ? (element[name] = value) : element.setAttribute(name, value);
  }
  return element;
}

const prose = (spans) => spans.map((text, i) => (i % 2 ? make("code", text) : text));
const captioned = (caption, ...children) => make("div", make("h4", caption), children);
const folded = (label, ...children) => make("details", make("summary", label), children);
const plainText = (text, wrap) => make(wrap ? "pre.wrap" : "pre", { tabindex: 0 }, text);
const fact = (name, ...value) => [make("dt", name), make("dd", value)];
const sourceLine = ({ file, line, text }) => make("p.place", make("span.quiet", `${file}:${line} `), make("code", text));
const outsideLink = (label, href) => /^https?:\/\//.test(href) && make("a", { href, target: "_blank", rel: "noreferrer" }, label);

// `classOf(number, text)` marks lines.
function listing(lines, classOf, numbered) {
  const rows = lines.map((pieces, i) => {
    const kind = classOf(i + 1, pieces.map((piece) => piece[1]).join(""));
    return make(`span.line.${kind || ""}`, pieces.map(([token, text]) => (token ? make(`span.${token}`, text) : text)), "\n");
  });
  return make(`pre.code.${numbered ? "numbered" : ""}`, { tabindex: 0 }, make("code", rows));
}

// A page that is served over plain HTTP has no clipboard API. The older command copies what is selected.
async function copy(text, button) {
  try {
    await navigator.clipboard.writeText(text);
    return "Copied";
  } catch {
    const field = make("textarea.to-copy", { readonly: "", "aria-label": "The text to copy" }, text);
    button.parentElement.querySelector(".to-copy")?.remove();
    button.parentElement.append(field);
    field.focus();
    field.select();
    if (!document.execCommand("copy")) return "Copy it from below";
    field.remove();
    button.focus();
    return "Copied";
  }
}

function copyButton(selector, label, text) {
  let timer;
  const button = make(selector, { "aria-live": "polite", onclick }, label);
  async function onclick() {
    button.textContent = await copy(text(), button);
    clearTimeout(timer);
    timer = setTimeout(() => (button.textContent = label), 1200);
  }
  return button;
}

// `choices` holds [value, label]. A menu with too few of them is hidden.
function fillMenu(menu, anything, choices, fewest = 2) {
  menu.append(new Option(anything, ""), ...choices.map(([value, label]) => new Option(label ?? value, value)));
  menu.hidden = choices.length < fewest;
}
