// The other end of `startModule`. An export that throws ends the process.

const loading = import(process.argv[2]);
process.on("message", async ({ name, args }) =>
  process.send({ value: await (await loading)[name](...args) }),
);
process.on("disconnect", () => process.exit());
process.on("uncaughtException", (error) => {
  console.error(error.stack);
  process.exit(1);
});
