// The package's main job, the same in every runtime.
export async function job(createEngine, baseUrl) {
  const engine = await createEngine({
    env: { LAB_KEY: "not-a-real-key" },
    logger() {},
    catalog: {
      vendors: { lab: { baseUrl, apiKeyEnv: "LAB_KEY" } },
      prompts: {
        capital: {
          template: "What is the capital of {{ country }}? It is {{ _CURRENT_TIME }}.",
          models: ["scripted/outage", "lab/m"],
          outputExample: { "city:string": "" },
          timezone: "America/New_York",
          temperature: 0,
        },
      },
    },
  });
  const photo = { type: "image", mimeType: "image/png", data: Uint8Array.of(1, 2, 255) };
  const messages = [{ role: "user", content: [photo] }];
  const request = { prompt: "capital", data: { country: "Perú" }, messages, now: 0 };
  const result = await engine.run(request);
  let streamed = "";
  for await (const event of engine.stream(request)) if (event.type === "text") streamed += event.text;
  const body = JSON.stringify({ model: "lab/m", stream: true, messages: [{ role: "user", content: "hi" }] });
  const proxied = await (await engine.fetch("/v1/chat/completions", { method: "POST", body })).text();
  return JSON.stringify([result.value ?? result.error, streamed, proxied.includes("[DONE]")]);
}
