// Keeps a record of every run. Saving never delays one, so flush before the process ends.
import { createEngine, type RunRecord } from "fairlead";

const rows = new Map<string, RunRecord>();
const save = async (record: RunRecord) => rows.set(record.id, record);
const engine = await createEngine({ store: { insert: save, update: save } });

const { id } = await engine.run({ model: "scripted/echo", template: "Say hello." });
await engine.flush();
console.log(rows.get(id)?.status, rows.get(id)?.model); // completed scripted/echo
