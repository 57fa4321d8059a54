// A self-signed certificate for 127.0.0.1, made by the `openssl` command.
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";

/** Writes `cert.pem` and `key.pem` in `folder`. */
export function makeCertificate(folder) {
  const [certFile, keyFile] = [join(folder, "cert.pem"), join(folder, "key.pem")];
  const request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=test";
  const extensions = "-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE";
  const args = [...`${request} ${extensions}`.split(" "), "-out", certFile, "-keyout", keyFile];
  execFileSync("openssl", args, { stdio: "pipe" });
  return { certFile, keyFile, cert: readFileSync(certFile, "utf8"), key: readFileSync(keyFile, "utf8") };
}
