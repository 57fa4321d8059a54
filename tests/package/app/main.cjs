const { createEngine } = require("fairlead");

import("./job.mjs").then(({ job }) => job(createEngine, process.argv[2])).then(console.log);
