// Gives each section a chooser for its figures, and a button that saves the one on show.
"use strict";

function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

function save(name, type, content) {
  const href = URL.createObjectURL(new Blob([content], { type }));
  make("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
}

function addChooser(figures) {
  const options = figures.map((figure) => make("option", {}, figure.dataset.subject));
  const chooser = make("select", { ariaLabel: "Figure" }, ...options);
  const position = make("span");
  const show = (index) => {
    chooser.selectedIndex = (index + figures.length) % figures.length;
    figures.forEach((figure, at) => (figure.hidden = at !== chooser.selectedIndex));
    position.textContent = `${chooser.selectedIndex + 1} of ${figures.length}`;
  };
  const stepper = (sign, ariaLabel, step) =>
    make("button", { ariaLabel, onclick: () => show(chooser.selectedIndex + step) }, sign);
  const saveShown = () => {
    const figure = figures[chooser.selectedIndex];
    const svg = new XMLSerializer().serializeToString(figure.querySelector("svg"));
    save(`${figure.dataset.name}.svg`, "image/svg+xml", svg);
  };
  chooser.onchange = () => show(chooser.selectedIndex);
  show(0);

  const tools = make("div", { className: "tools" });
  if (figures.length > 1) {
    tools.append(chooser, stepper("‹", "Previous", -1), stepper("›", "Next", 1), position);
  }
  tools.append(make("button", { className: "save", onclick: saveShown }, "Save SVG"));
  figures[0].before(tools);
}

for (const section of document.querySelectorAll("section")) {
  const figures = [...section.querySelectorAll("figure")];
  if (figures.length) addChooser(figures);
}
