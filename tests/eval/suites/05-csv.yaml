description: Cases in CSV
prompts: ["{{ text }}"]
providers: [echo]
defaultTest:
  options: { provider: { text: "openai:chat:judge", embedding: "openai:embedding:letters" } }
tests: file://cases/conventions.csv
