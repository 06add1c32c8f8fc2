// Requests to the server.

/** Empty values are left out, and an array repeats its name. */
export function withQuery(path, parameters = {}) {
  const query = new URLSearchParams();
  for (const [name, values] of Object.entries(parameters)) {
    for (const value of [values].flat()) if ((value ?? "") !== "") query.append(name, value);
  }
  return query.size ? `${path}?${query}` : path;
}

export const photoPath = (id) => `/api/photos/${encodeURIComponent(id)}`;

export async function request(path, parameters, options = {}) {
  let response, answer;
  try {
    response = await fetch(withQuery(path, parameters), options);
    answer = await response.json();
  } catch {
    answer = { error: "seesay is not answering. Is it still running?" };
  }
  options.signal?.throwIfAborted();
  if (answer.error) throw new Error(answer.error.replace(/^[a-z](?=[a-z]* )(?!eesay)/, (first) => first.toUpperCase()));
  return answer;
}

/** One job at a time: starting another aborts the last, whose answer or error is then never seen. */
export class Latest {
  #controller = new AbortController();

  cancel() {
    this.#controller.abort();
    this.#controller = new AbortController();
  }

  /** `job` is given a `request` that throws once the job is stale. It starts after `delay` milliseconds. */
  async run(job, onError, delay = 0) {
    this.cancel();
    const { signal } = this.#controller;
    if (delay) await new Promise((resume) => setTimeout(resume, delay));
    try {
      signal.throwIfAborted();
      await job((path, parameters, options) => request(path, parameters, { ...options, signal }));
    } catch (error) {
      if (!signal.aborted) onError(error);
    }
  }
}
