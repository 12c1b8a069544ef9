import { createButton, createElement } from "pifa/dom";
import { decodeAlignment, findResult, FIRST_CAUSE_CODE } from "pifa/query";

const OPERATION_NAMES = { S: "substituted", D: "deleted", I: "inserted" };
const MAX_EXPANDED_RUN_LENGTH = 40;
const CONTEXT_LENGTH = 8; // tokens that stay visible at each end of a collapsed run

// Return the direction of the majority of the letters, because the first word can be in another script.
function detectDirection(text) {
  const countMatches = (pattern) => text.match(pattern)?.length ?? 0;
  return 2 * countMatches(/[\p{sc=Arabic}\p{sc=Hebrew}]/gu) > countMatches(/\p{L}/gu) ? "rtl" : "ltr";
}

function renderColumn(column, { causes, searchWords }) {
  const highlightToken = (token) => (searchWords.has(token) ? createElement("mark", {}, token) : token);
  if (column.op === "=") return highlightToken(column.ref);
  const cause = causes[column.cause.charCodeAt(0) - FIRST_CAUSE_CODE];
  const title = [OPERATION_NAMES[column.op], cause].filter(Boolean).join(": ");
  const node = createElement("span", { className: column.op, title });
  if (column.ref) node.append(createElement("del", {}, highlightToken(column.ref)));
  node.append(column.op === "S" ? " " : "", highlightToken(column.hyp));
  if (cause && cause !== "other" && column.isLastOfCause) node.dataset.cause = cause;
  return node;
}

// Return the nodes for `columns`. A long run of one operation is collapsed, unless that would hide a search word.
function renderAlignment(columns, options) {
  const runs = [];
  columns.forEach((column, index) => {
    column.isLastOfCause = columns[index + 1]?.cause !== column.cause;
    if (column.op === columns[index - 1]?.op) runs.at(-1).push(column);
    else runs.push([column]);
  });
  const renderRun = (run) => run.flatMap((column) => [renderColumn(column, options), " "]);
  return runs.flatMap((run) => {
    const innerColumns = run.slice(CONTEXT_LENGTH, -CONTEXT_LENGTH);
    if (run.length <= MAX_EXPANDED_RUN_LENGTH || innerColumns.some((column) => options.searchWords.has(column.ref))) {
      return renderRun(run);
    }
    const expandButton = createButton(`${innerColumns.length} more`, () => expandButton.replaceWith(...renderRun(innerColumns)));
    return [...renderRun(run.slice(0, CONTEXT_LENGTH)), expandButton, " ", ...renderRun(run.slice(-CONTEXT_LENGTH))];
  });
}

function createPlayer(sourceUrl) {
  const player = createElement("audio", { controls: true, preload: "none", src: sourceUrl });
  player.onerror = () => player.replaceWith(createElement("div", { className: "note" }, "The audio file is missing."));
  player.onplay = () => {
    for (const otherPlayer of document.querySelectorAll("audio")) if (otherPlayer !== player) otherPlayer.pause();
  };
  return player;
}

function createRow(label, content) {
  return createElement("div", { className: "row" }, createElement("div", { className: "note" }, label), content);
}

const formatTime = (seconds) => `${Math.floor(seconds / 60)}:${String(Math.floor(seconds % 60)).padStart(2, "0")}`;
const formatErrorCount = (label, result) => `${label}: ${result.errors} wrong in ${result.length}`;
const buildUrl = (system, filter) => `#${new URLSearchParams({ system, ...filter })}`;

// Return the card of `utterance`, with the result of the system at `systemIndex` first.
export function renderCard(data, utterance, systemIndex, searchWords) {
  const metadata = data.factors.map(({ name, levels }, factorIndex) => `${name} ${levels[utterance.levels[factorIndex]]}`);
  if (utterance.speaker) metadata.unshift(`speaker ${utterance.speaker.slice(0, 24)}`);
  if (utterance.start !== null) metadata.unshift(`at ${formatTime(utterance.start)}`);
  const heading = createElement("div", { className: "note" }, [utterance.id, ...metadata].join(" · "), " ");
  if (utterance.recording) {
    const href = buildUrl(data.systems[systemIndex], { recording: utterance.recording });
    heading.append(createElement("a", { href }, "whole recording"));
  }
  const results = utterance.results.toSorted((left, right) => (right.system === systemIndex) - (left.system === systemIndex));
  const direction = detectDirection(results[0].ref);
  const options = { causes: data.causes, searchWords };
  const createTextRow = (label, nodes) => createRow(label, createElement("div", { className: "words", dir: direction }, ...nodes));
  const referenceColumns = decodeAlignment(results[0]).flatMap(({ ref }) => (ref ? [{ op: "=", ref }] : []));
  const hypothesisRows = results.map((result) =>
    createTextRow(formatErrorCount(data.systems[result.system], result), renderAlignment(decodeAlignment(result), options)),
  );
  const rawTextRows = [
    createTextRow("reference", [utterance.raw_text]),
    ...results.map((result) => createTextRow(data.systems[result.system], [result.raw_text])),
  ];
  return createElement(
    "article",
    {},
    heading,
    utterance.audio ? createPlayer(utterance.audio) : "",
    createTextRow("reference", renderAlignment(referenceColumns, options)),
    createElement("div", { className: "heard" }, ...hypothesisRows),
    createElement("details", {}, createElement("summary", { className: "note" }, "The text as given"), ...rawTextRows),
  );
}

// Return one row per speaker. If any turn has no times, the turns are consecutive and sized by their token counts.
export function renderTimeline(data, turns, systemIndex) {
  const hasTimes = turns.every((turn) => turn.start !== null && turn.duration !== null);
  let end = 0;
  const spans = turns.map((turn) => {
    const result = findResult(turn, systemIndex);
    const [start, length] = hasTimes ? [turn.start, turn.duration] : [end, result.length];
    end = Math.max(end, start + length);
    return { turn, result, start, length };
  });
  return [...Map.groupBy(spans, ({ turn }) => turn.speaker ?? "")].map(([speaker, speakerSpans]) => {
    const bars = speakerSpans.map(({ turn, result, start, length }) => {
      const href = buildUrl(data.systems[systemIndex], { id: turn.id });
      const bar = createElement("a", { href, title: formatErrorCount(turn.id, result) });
      const opacity = Math.min(1, 0.2 + (1.6 * result.errors) / Math.max(result.length, 1));
      Object.assign(bar.style, { left: `${(100 * start) / end}%`, width: `${(100 * length) / end}%`, opacity });
      return bar;
    });
    return createRow(speaker, createElement("div", { className: "lane" }, ...bars));
  });
}
