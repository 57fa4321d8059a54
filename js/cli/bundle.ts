import { cpSync, mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { loadCatalog } from "../node.ts";
import { checkForGateway } from "../tools.ts";
import { defineCommand } from "./command.ts";
import { projectOptions } from "./project.ts";
import { workbenchFolder } from "./serve/config.ts";

const FOLDER = ".fairlead";

export default defineCommand({
  options: { catalog: projectOptions.catalog },
  async run(options) {
    const catalog = await checkForGateway(await loadCatalog(options.catalog));
    const [workbench, copy] = [workbenchFolder(), join(FOLDER, "www")];
    rmSync(copy, { recursive: true, force: true });
    mkdirSync(copy, { recursive: true });
    if (workbench) cpSync(workbench, copy, { recursive: true });
    // A module of the Worker, since a variable holds only 5 KB.
    writeFileSync(join(FOLDER, "catalog.txt"), catalog);
    return 0;
  },
});
