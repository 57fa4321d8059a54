// The floor: the least that a Worker in front of a provider can do. Like any gateway that may send a
// request twice, it holds the request's bytes. The runtime pipes the reply, which no script sees.

export default {
  async fetch(request, env) {
    return fetch(env.PROVIDER + new URL(request.url).pathname, {
      method: "POST",
      headers: { "content-type": "application/json", authorization: request.headers.get("authorization") },
      body: await request.arrayBuffer(),
    });
  },
};
