import { createEngine } from "fairlead";
import { loadCatalog, openState } from "fairlead/node";
import { createApp } from "./app.ts";

const state = await openState(".fairlead/state");
const app = createApp(await createEngine({ catalog: await loadCatalog(), state }));
app.listen(Number(process.env.PORT ?? 3000), "127.0.0.1", () => console.log(app.address()));
