// The utterance list. Its state is stored in the URL fragment, so that links and the Back button restore it.
import { renderCard, renderTimeline } from "pifa/cards";
import { createElement, getElement } from "pifa/dom";
import { findResult, queryUtterances, splitWords } from "pifa/query";

const PAGE_SIZE = 10;

async function decompressJson(base64) {
  const response = await fetch(`data:application/gzip;base64,${base64}`);
  return new Response(response.body.pipeThrough(new DecompressionStream("gzip"))).json();
}

const getParameters = () => new URLSearchParams(location.hash.includes("=") ? location.hash.slice(1) : "");

// Return a list with one labelled <select>, or an empty list if there are fewer than 2 `values`.
function createSelect(label, name, values, placeholder) {
  if (values.length < 2) return [];
  const options = values.map((value) => new Option(value, value));
  if (placeholder) options.unshift(new Option(placeholder, ""));
  return [createElement("label", {}, label, createElement("select", { name }, ...options))];
}

function addControls(data) {
  const sortKeys = data.systems.length > 1 ? ["errors", "rate", "change"] : ["errors", "rate"];
  getElement("controls").prepend(
    ...createSelect("System", "system", data.systems),
    ...createSelect("Sort by", "sort", sortKeys),
    ...createSelect("Change against", "against", data.systems, "none"),
    ...createSelect("Cause", "cause", data.causes, "any"),
    ...data.factors.flatMap(({ name, levels }) => createSelect(name, `level:${name}`, levels, "any")),
  );
}

function renderExplorer(data, maxCards) {
  const parameters = getParameters();
  for (const control of getElement("controls").elements) {
    const value = parameters.get(control.name) ?? control.options?.[0].value ?? "";
    if (control.value !== value) control.value = value;
  }
  const matches = queryUtterances(data, parameters);
  const systemIndex = Math.max(data.systems.indexOf(parameters.get("system")), 0);
  const searchWords = new Set(splitWords(parameters.get("search") ?? ""));
  const turns = data.utterances.filter(
    (turn) => parameters.has("recording") && turn.recording === parameters.get("recording") && findResult(turn, systemIndex),
  );
  getElement("timeline").replaceChildren(...renderTimeline(data, turns, systemIndex));
  const cards = matches.slice(0, maxCards).map((utterance) => renderCard(data, utterance, systemIndex, searchWords));
  getElement("list").replaceChildren(...cards);
  const [matchCount, totalCount] = [matches, data.utterances].map(({ length }) => length.toLocaleString("en"));
  getElement("count").textContent = `${matchCount} of the ${totalCount} utterances in this file match.`;
  getElement("more").hidden = matches.length <= maxCards;
  getElement("more").onclick = () => renderExplorer(data, maxCards + 2 * PAGE_SIZE);
}

export async function startExplorer() {
  if (!getElement("examples")) return;
  const data = await decompressJson(getElement("examples").textContent);
  const handleHashChange = () => {
    renderExplorer(data, PAGE_SIZE);
    if (location.hash.includes("=")) getElement("utterances").scrollIntoView();
  };
  addControls(data);
  getElement("controls").onsubmit = (event) => event.preventDefault();
  getElement("controls").oninput = ({ target }) => {
    const isEditingSearch = target.name === "search" && getParameters().has("search");
    const formEntries = [...new FormData(getElement("controls"))].filter(([, value]) => value);
    history[isEditingSearch ? "replaceState" : "pushState"](null, "", `#${new URLSearchParams(formEntries)}`);
    renderExplorer(data, PAGE_SIZE);
  };
  addEventListener("hashchange", handleHashChange);
  handleHashChange();
}
