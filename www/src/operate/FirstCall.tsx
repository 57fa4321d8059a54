import { CLIENT_KEY_VARIABLE } from "../connections/keys.ts";
import { curl } from "../playground/snippets.ts";
import { addressOf } from "../shell/route.ts";
import { CopyButton } from "../ui/controls.tsx";
import { Verbatim } from "../ui/layout.tsx";
import { useAdmin, useNames } from "./admin.ts";

/** A call that this gateway can answer, for one that has had none. */
export function FirstCall() {
  const url = useAdmin(({ access }) => access?.url);
  const names = useNames();
  if (!names) return null;
  const model = names.routes[0] ?? names.models[0] ?? "VENDOR/MODEL";
  const command = curl(`${url}/v1/chat/completions`, {
    model,
    messages: [{ role: "user", content: "Say hello." }],
  });
  return (
    <>
      <p>
        Calls appear here once they end. To make one, export a client's key as{" "}
        <code>{CLIENT_KEY_VARIABLE}</code>, or{" "}
        <a className="link" href={addressOf("operate/keys")}>
          issue one
        </a>
        , and run this.
      </p>
      <Verbatim>{command}</Verbatim>
      <CopyButton text={command} />
    </>
  );
}
