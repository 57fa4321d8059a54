import { Download } from "lucide-react";
import { useEffect, useRef, useState } from "react";
import { type Query, withQuery } from "../shell/route.ts";
import { Button } from "../ui/controls.tsx";
import { download } from "../ui/download.ts";
import { Form } from "../ui/Form.tsx";
import { plural } from "../ui/format.ts";
import { adminReply } from "./admin.ts";

const NEWLINE = 10;

/** Each page of the gateway's CSV. Only the first keeps its row of headings. */
async function* pagesOf(path: string, query: Query) {
  let cursor = "";
  do {
    const reply = await adminReply(withQuery(path, { ...query, format: "csv", cursor }), { type: "csv" });
    const bytes = new Uint8Array(await reply.arrayBuffer());
    yield cursor ? bytes.subarray(bytes.indexOf(NEWLINE) + 1) : bytes;
    cursor = reply.headers.get("x-fairlead-next-cursor") ?? "";
  } while (cursor);
}

/** Saves all that matches `query`, however little of it is on show. Leaving the section cancels it. */
export function ExportCsv({ name, path, query }: { name: string; path: string; query: Query }) {
  const [pagesRead, setPagesRead] = useState(0);
  const isCancelled = useRef(false);
  function cancel() {
    isCancelled.current = true;
  }
  useEffect(() => cancel, []);
  async function save() {
    isCancelled.current = false;
    const pages = [];
    try {
      for await (const page of pagesOf(path, query)) {
        if (isCancelled.current) return;
        setPagesRead(pages.push(page));
      }
      download(`${name}.csv`, ...pages);
    } finally {
      setPagesRead(0);
    }
  }
  return (
    <Form className="row" onSubmit={save}>
      {pagesRead > 0 && (
        <>
          <small role="status">{plural(pagesRead, "page")} read</small>
          <Button onPress={cancel}>Cancel</Button>
        </>
      )}
      <Button type="submit" icon={Download} isPending={pagesRead > 0}>
        Export CSV
      </Button>
    </Form>
  );
}
