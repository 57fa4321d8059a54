import process from "node:process";
import { createEngine } from "fairlead";
import { job } from "./job.mjs";

job(createEngine, process.argv[2]).then(console.log);
