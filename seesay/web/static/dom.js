// Building elements. A string child always becomes a text node, never markup.

export const byId = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export function styled(target, styles) {
  for (const [name, value] of Object.entries(styles)) target.style.setProperty(name, value);
  return target;
}

function icon(name) {
  const [svg, use] = ["svg", "use"].map((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag));
  svg.classList.add("icon");
  svg.ariaHidden = "true";
  use.setAttribute("href", `/static/icons.svg#${name}`);
  svg.append(use);
  return svg;
}

export const skeleton = () => element("span", { className: "skeleton" });
export const errorText = (error) => element("span", { className: "error" }, error.message);
export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
export const fileName = (photo) => photo.path.split(/[\\/]/).pop();
export const isTyping = (event) => event.target.matches("input, select");

/** The children of a `.notice`. */
export function notice({ symbol, title, text, action, onclick }) {
  const button = action ? [element("button", { type: "button", onclick }, action)] : [];
  return [icon(symbol), element("h3", {}, title), element("p", {}, text), ...button];
}

/** Handle a link in the page, unless the click asks for another tab or window. */
export function onPlainClick(link, handle) {
  link.addEventListener("click", (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    handle();
  });
}
