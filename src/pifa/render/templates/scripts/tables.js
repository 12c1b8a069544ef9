import { createButton, downloadFile } from "pifa/dom";

// Return the first number in a numeric cell, ignoring percent signs, brackets and thousands separators; otherwise null.
function parseNumber(cell) {
  const match = cell.classList.contains("n") && cell.textContent.replaceAll(",", "").match(/^[(<\s]*([+-]?\d+\.?\d*)/);
  return match ? Number(match[1]) : null;
}

function sortTable(table, header) {
  const direction = header.ariaSort === "descending" ? 1 : -1;
  const missingValue = direction * 1e300; // sorts last in both directions
  const compareRows = (leftRow, rightRow) => {
    const [left, right] = [leftRow, rightRow].map((row) => row.cells[header.cellIndex]);
    if (!left.classList.contains("n")) return -direction * left.textContent.localeCompare(right.textContent);
    return direction * ((parseNumber(left) ?? missingValue) - (parseNumber(right) ?? missingValue));
  };
  for (const cell of header.parentElement.cells) cell.ariaSort = null;
  header.ariaSort = direction > 0 ? "ascending" : "descending";
  table.tBodies[0].append(...[...table.tBodies[0].rows].sort(compareRows));
}

function formatCsvField(cell) {
  const text = cell.textContent.trim();
  const isSingleNumber = /^\(?[+-]?[\d,.]+%?\)?( [A-Za-z]+)?$/.test(text) && parseNumber(cell) !== null;
  if (isSingleNumber) return parseNumber(cell);
  // Escape a leading =, +, - or @, which a spreadsheet would evaluate as a formula.
  return text === "-" ? "" : `"${text.replace(/^[=+\-@]/, "'$&").replaceAll('"', '""')}"`;
}

const formatCsv = (table) => [...table.rows].map((row) => [...row.cells].map(formatCsvField).join(",")).join("\n");

export function enhanceTables() {
  for (const region of document.querySelectorAll(".scroll")) {
    const table = region.querySelector("table");
    for (const header of table.tHead.rows[0].cells) {
      header.tabIndex = 0;
      header.onclick = () => sortTable(table, header);
      header.onkeydown = (event) => event.key === "Enter" && sortTable(table, header);
    }
    const saveCsv = () => downloadFile(`${region.ariaLabel}.csv`, "text/csv", `\ufeff${formatCsv(table)}\n`);
    region.after(createButton("Download CSV", saveCsv));
  }
  addEventListener("beforeprint", () => {
    for (const details of document.querySelectorAll("#tables details")) details.open = true;
  });
}
