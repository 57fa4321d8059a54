// Preloaded into both tools. It sends every `fetch` to the mock, with the real host as the path's first part.

const { fetch } = globalThis;

globalThis.fetch = (target, { dispatcher: _, ...init } = {}) => {
  const { host, pathname, search } = new URL(target.url ?? target);
  return fetch(`${process.env.MOCK_URL}/${host}${pathname}${search}`, init);
};
