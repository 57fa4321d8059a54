import { createEngine } from "fairlead";
import { pageCatalog } from "../connections/catalog.ts";
import { BROWSER, UNCONNECTED, unconnected } from "../connections/drivers.ts";
import { presetNames } from "../connections/places.ts";
import { askStoredModel } from "../model/driver.ts";
import { withProject } from "../workspace/trust.ts";
import type { Draft } from "./draft.ts";

/** A new engine has no open circuits, so every run tries the models that it names. */
export const engineFor = ({ project }: Draft) =>
  createEngine({
    catalog: withProject(pageCatalog(), project, presetNames),
    drivers: { [BROWSER]: askStoredModel, [UNCONNECTED]: unconnected },
    logger() {},
  });
