import { createButton, downloadFile } from "pifa/dom";

// Add tooltips, links and a download button. A figure's `data-links` maps each mark's ARIA label to its utterances' URL.
export function enhanceCharts() {
  for (const figure of document.querySelectorAll("figure")) {
    const svg = figure.querySelector("svg");
    const links = new Map(Object.entries(JSON.parse(figure.dataset.links)));
    for (const mark of svg.querySelectorAll('.role-mark [role="graphics-symbol"]')) {
      const title = document.createElementNS(svg.namespaceURI, "title");
      title.textContent = mark.getAttribute("aria-label");
      mark.append(title);
      if (links.has(title.textContent)) {
        mark.classList.add("linked");
        mark.onclick = () => location.assign(links.get(title.textContent));
      }
    }
    const saveSvg = () => downloadFile(`${figure.dataset.name}.svg`, "image/svg+xml", new XMLSerializer().serializeToString(svg));
    figure.append(createButton("Save SVG", saveSvg));
  }
}
