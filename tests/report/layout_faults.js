// What a reader would find cut, broken or too small on the open page.
(smallestPlotText) => {
  const faults = [];
  const edge = document.documentElement.clientWidth;
  const inside = (box, outer) => box.left >= outer.left - 1 && box.right <= outer.right + 1;
  if (document.documentElement.scrollWidth > edge) faults.push("the page scrolls sideways");

  const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  while (walker.nextNode()) {
    const node = walker.currentNode, parent = node.parentElement;
    const frame = parent.closest("svg, td, th, dd, .table, body").getBoundingClientRect();
    // A line may end at a hyphen, a slash or a full stop, and anywhere in a word that fits no line.
    for (const word of node.data.matchAll(/[\p{sc=Latin}_]+|\d[\d.,]*\d|\S/gu)) {
      const range = new Range();
      range.setStart(node, word.index);
      range.setEnd(node, word.index + word[0].length);
      const boxes = [...range.getClientRects()].filter((box) => box.width);
      const isBroken = new Set(boxes.map((box) => Math.round(box.top))).size > 1;
      const mayBreak = node.data.split(/\s+/).some((each) => each.length > 22 && each.includes(word[0]));
      if (isBroken && !mayBreak && !parent.closest("svg")) faults.push(`broken: ${word[0]}`);
      if (!boxes.every((box) => inside(box, frame))) faults.push(`cut: ${word[0]}`);
    }
  }
  for (const table of document.querySelectorAll("table")) {
    const room = table.parentElement.getBoundingClientRect();
    if (!inside(table.getBoundingClientRect(), room)) faults.push(`too wide: ${table.innerText.slice(0, 40)}`);
  }
  for (const text of document.querySelectorAll("svg text")) {
    const { a, b } = text.getScreenCTM();
    const size = parseFloat(getComputedStyle(text).fontSize) * Math.hypot(a, b);
    if (size < smallestPlotText) faults.push(`${size.toFixed(1)} px: ${text.textContent}`);
  }
  return [...new Set(faults)];
}
