// The query's words in colour. Each photo cuts the query in its own way, so the hits vote on where colours change.

const LEAST_SHARE_OF_VOTES = 0.25;

const cutsOf = (hit) => hit.snippets.slice(1).map((snippet) => snippet.start);

/** Parts `{text, start, end}` that cover the query. Offsets count code points, as the server's do. */
export function queryParts(query, hits) {
  const votes = hits.flatMap(cutsOf);
  const isCommon = (cut) => votes.filter((vote) => vote === cut).length >= LEAST_SHARE_OF_VOTES * hits.length;
  const cuts = new Set([...hits.slice(0, 1).flatMap(cutsOf), ...votes.filter(isCommon)]);
  const characters = [...query];
  const edges = [0, ...[...cuts].sort((a, b) => a - b), characters.length];
  return edges.slice(1).map((end, number) => {
    const start = edges[number];
    return { start, end, text: characters.slice(start, end).join("").trim() };
  });
}

/** The numbers of the parts that a snippet has words of, those that it covers best first. */
export function partsOf(snippet, parts) {
  const share = ({ start, end, text }) =>
    Math.min(1, (Math.min(end, snippet.end) - Math.max(start, snippet.start)) / [...text].length);
  const shares = parts.map(share);
  return [...shares.keys()].filter((number) => shares[number] > 0).sort((a, b) => shares[b] - shares[a]);
}
