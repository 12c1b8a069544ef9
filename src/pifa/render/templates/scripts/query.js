// Filtering and sorting of utterances by the parameters in the URL fragment.
const UNSPACED_SCRIPT_CHARACTER = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}]/gu;
export const FIRST_CAUSE_CODE = 48; // each cause is one character, in the order of `data.causes`

export function splitWords(text) {
  const foldedText = text.normalize("NFKC").toLowerCase().replaceAll("’", "'").replaceAll("ß", "ss");
  const spacedText = foldedText.replace(/[\u0591-\u05c7\u064b-\u0652\u0640]/gu, "").replace(UNSPACED_SCRIPT_CHARACTER, " $& ");
  return spacedText.match(/[\p{L}\p{M}\p{N}\p{Sc}%]+(?:['.,][\p{L}\p{M}\p{N}%]+)*/gu) ?? [];
}

export const findResult = (utterance, systemIndex) => utterance.results.find((result) => result.system === systemIndex);

// Return the alignment columns of `result`, reconstructing the hypothesis from the reference and the edit operations.
export function decodeAlignment(result) {
  const refTokens = result.ref.split(" ");
  const errorTokens = result.wrong.split(" ");
  let refIndex = 0;
  let errorTokenIndex = 0;
  let causeIndex = 0;
  return [...result.ops].map((op) => {
    const ref = op === "I" ? "" : refTokens[refIndex++];
    if (op === "=") return { op, ref, hyp: ref };
    return { op, ref, hyp: op === "D" ? "" : errorTokens[errorTokenIndex++], cause: result.causes[causeIndex++] };
  });
}

const searchTextCache = new WeakMap();

function isSearchMatch(utterance, result, query, phrase) {
  if (utterance.id === query || utterance.speaker === query) return true;
  if (!phrase.trim()) return false;
  if (!searchTextCache.has(result)) {
    const hypTokens = decodeAlignment(result).flatMap((column) => column.hyp || []);
    searchTextCache.set(result, ` ${result.ref} | ${hypTokens.join(" ")} `);
  }
  return searchTextCache.get(result).includes(phrase) || (/[\d_/-]/.test(query) && utterance.id.includes(query));
}

const SORT_KEYS = {
  errors: (result) => result.errors,
  rate: (result) => result.errors / Math.max(result.length, 1),
  change: (result, baseline) => result.errors - (baseline ?? result).errors,
};

// Return the utterances that match the URL `parameters`, in descending order of the sort key.
export function queryUtterances(data, parameters) {
  const [systemIndex, baselineIndex] = ["system", "against"].map((name) => data.systems.indexOf(parameters.get(name)));
  const levelFilters = data.factors.flatMap(({ name, levels }, factorIndex) =>
    parameters.has(`level:${name}`) ? [{ factorIndex, code: levels.indexOf(parameters.get(`level:${name}`)) }] : [],
  );
  const query = (parameters.get("search") ?? "").trim();
  const queryTokens = data.unit === "char" ? [...splitWords(query).join("")] : splitWords(query);
  const phrase = ` ${queryTokens.join(" ")} `;
  const causeCode = parameters.has("cause") ? String.fromCharCode(FIRST_CAUSE_CODE + data.causes.indexOf(parameters.get("cause"))) : "";
  const computeSortKey = Object.hasOwn(SORT_KEYS, parameters.get("sort")) ? SORT_KEYS[parameters.get("sort")] : SORT_KEYS.errors;
  const matches = [];
  for (const utterance of data.utterances) {
    const result = findResult(utterance, Math.max(systemIndex, 0));
    const isMatch =
      result &&
      ["id", "recording"].every((name) => !parameters.has(name) || utterance[name] === parameters.get(name)) &&
      levelFilters.every(({ factorIndex, code }) => utterance.levels[factorIndex] === code) &&
      result.causes.includes(causeCode) &&
      (!query || isSearchMatch(utterance, result, query, phrase));
    if (isMatch) matches.push({ utterance, sortKey: computeSortKey(result, findResult(utterance, baselineIndex)) });
  }
  return matches.sort((left, right) => right.sortKey - left.sortKey).map(({ utterance }) => utterance);
}
