import { createEngine } from "fairlead";
import { job } from "./job.mjs";

globalThis.runJob = (baseUrl) => job(createEngine, baseUrl);
