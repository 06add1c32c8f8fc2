// The query's words in colour. Each photo cuts the query in its own way, so the best hits vote on where colours change.

const VOTERS = 6;

/** Parts `{text, start, end}` that cover the query. Offsets count code points, as the server's do. */
export function queryParts(query, hits) {
  const voters = hits.filter((hit, rank) => !rank || !hit.weak).slice(0, VOTERS);
  const cuts = voters.flatMap((hit) => hit.snippets.slice(1).map((snippet) => snippet.start));
  const agreed = [...new Set(cuts)].filter((cut) => 2 * cuts.filter((other) => other === cut).length >= voters.length);
  const characters = [...query];
  const edges = [0, ...agreed.sort((a, b) => a - b), characters.length];
  return edges.slice(1).map((end, number) => {
    const start = edges[number];
    return { start, end, text: characters.slice(start, end).join("").trim() };
  });
}

/** The number of the part that shares most characters with the snippet. */
export function partOf(snippet, parts) {
  const shared = parts.map(({ start, end }) => Math.min(end, snippet.end) - Math.max(start, snippet.start));
  return Math.max(0, shared.indexOf(Math.max(...shared)));
}
