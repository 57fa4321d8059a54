import { createEngine } from "fairlead";
import { job } from "./job.mjs";

export default {
  fetch: async (request) => new Response(await job(createEngine, await request.text())),
};
