// `fetch` does not say whether a call that failed had reached the server, which decides whether it may be
// billed. This works that out from each runtime's errors. In doubt, the request counts as sent.

/** The `code` that Node and Bun give a failure to resolve a name, to connect or to agree on TLS. */
const CONNECT_CODES =
  /^(ECONNREFUSED|ENOTFOUND|EAI_AGAIN|UND_ERR_CONNECT_TIMEOUT|ConnectionRefused|FailedToOpenSocket)$|CERT|^UNABLE_TO_VERIFY|^ERR_SSL_WRONG_VERSION/;

/** Deno and workerd give no code, and neither do some of Node's errors. */
const CONNECT_MESSAGES =
  /connection refused|ECONNREFUSED|ENOTFOUND|EAI_AGAIN|unable to connect|connect (timeout|EHOSTUNREACH|ENETUNREACH|ETIMEDOUT)|error \(connect\)|before secure TLS|wrong version number|dns (error|lookup)|bad port|certificate/i;

/** workerd has this one message for a refused connection and a broken one. Only a refusal comes so soon. */
const CONNECTION_LOST = /network connection lost/i;
const REFUSED_WITHIN_MS = 250;

/** Causes may form a cycle. */
const MOST_CAUSES = 4;

export function failedToConnect(error: unknown, elapsedMs: number): boolean {
  let current = error;
  for (let depth = 0; current && depth < MOST_CAUSES; depth++) {
    const { code, syscall, message = current, errors, cause } = Object(current);
    if (syscall === "connect" || syscall === "getaddrinfo") return true;
    if (typeof code === "string" && CONNECT_CODES.test(code)) return true;
    if (typeof message === "string") {
      if (CONNECT_MESSAGES.test(message)) return true;
      if (CONNECTION_LOST.test(message)) return elapsedMs < REFUSED_WITHIN_MS;
    }
    // When a name has several addresses, Node lists the failure at each.
    current = cause ?? errors?.[0];
  }
  return false;
}
