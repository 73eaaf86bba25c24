// All content goes through `el`, which makes text nodes: a title is never read as HTML.

export const byId = (id) => document.getElementById(id);

/** `el("p.muted.small", {title}, "text", child)`. The properties are optional. */
export function el(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  if (children[0]?.constructor === Object) Object.assign(element, children.shift());
  element.append(...children.flat().filter(Boolean));
  return element;
}

/** Replace a container's content, leaving the keyboard's focus and any selection where they were. */
export function fill(container, ...children) {
  const fresh = el("div", ...children);
  if (fresh.innerHTML === container.innerHTML) return;
  const controls = () => [...container.querySelectorAll("a, button")];
  const focused = controls().indexOf(document.activeElement);
  container.replaceChildren(...fresh.childNodes);
  controls()[focused]?.focus({ preventScroll: true });
}

/** `choices` maps values to their names. The present choice stays, if it is among them. */
export function offer(select, choices) {
  const chosen = select.value;
  fill(select, [...choices].map(([value, name]) => el("option", { value }, name)));
  if (choices.has(chosen)) select.value = chosen;
}

/** Show a message in an element, or hide the element if there is none. */
export function tell(element, message) {
  element.hidden = !message;
  fill(element, message);
}

export function table(headings, rows) {
  const heading = (text) => el("th", { scope: "col" }, text);
  const row = ([name, ...cells]) =>
    el("tr", el("th", { scope: "row" }, name), cells.map((cell) => el("td", cell)));
  return el("table", el("thead", el("tr", headings.map(heading))), el("tbody", rows.map(row)));
}

export const pill = (text, tone) => el(`span.pill.${tone}`, text);

export const figure = (name, number, sentence) =>
  el("dl", el("dt", name), el("dd.number", number), el("dd.muted", sentence));

export function itemLink({ item_id, title }) {
  const name = title || item_id;
  return el("a", { href: `#items/${encodeURIComponent(item_id)}`, title: name }, name);
}

export const noModel = () => [
  el("h2", "No model is live yet"),
  el("p", "Load your events with ", el("code", "fairtail import events FILE"), ", then train on the ",
    el("a", { href: "#models" }, "Models"), " page."),
];
