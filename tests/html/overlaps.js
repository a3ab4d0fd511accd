// Lists the labels that touch another, or leave their figure, as the browser has laid them out.
function overlaps(font) {
  const figures = [...document.querySelectorAll("figure")];
  for (const figure of figures) {
    figure.hidden = false;
    figure.querySelector("svg").style.fontFamily = font;
  }
  const faults = [];
  let labels = 0;
  for (const figure of figures) {
    const frame = figure.querySelector("svg").viewBox.baseVal;
    const boxes = [...figure.querySelectorAll("text")].map((text) => {
      const { x, y, width, height } = text.getBBox();
      return { words: text.textContent, left: x, top: y, right: x + width, bottom: y + height };
    });
    labels += boxes.filter((box) => box.right > box.left).length;
    boxes.forEach((a, at) => {
      if (a.left < 0 || a.top < 0 || a.right > frame.width || a.bottom > frame.height) {
        faults.push(`${figure.dataset.name}: "${a.words}" is outside`);
      }
      for (const b of boxes.slice(0, at)) {
        if (a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom) {
          faults.push(`${figure.dataset.name}: "${a.words}" touches "${b.words}"`);
        }
      }
    });
  }
  return { faults, labels };
}
