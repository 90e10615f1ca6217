// Every call to the node. A refusal is thrown, with the node's own words.

export async function request(url, { headers, ...options } = {}) {
  const csrf = { "X-CSRF-Token": document.body.dataset.csrf };
  const response = await fetch(url, { ...options, headers: { ...csrf, ...headers } }).catch(() => {
    throw new Error("The node does not answer");
  });
  if (response.status === 401) location.assign(`/sign-in?next=${encodeURIComponent(location.pathname)}`);
  if (response.ok) return response;
  const { detail } = await response.json().catch(() => ({ detail: `The request failed (${response.status})` }));
  throw Object.assign(new Error(detail), { status: response.status });
}
