# What `make run` serves. With ANTHROPIC_API_KEY or OPENAI_API_KEY set, `chat` calls a real model. Every
# other answer comes from the scripted vendor, which plays prepared replies.

vendors:
  anthropic: {}
  openai: {}
  scripted: {}

models:
  # Made-up prices, so that scripted calls show in the budget and the stats.
  scripted-echo:
    offerings: [{ vendor: scripted, apiName: echo, price: &pretend { input: 2, output: 10 } }]
  scripted-outage:
    offerings: [{ vendor: scripted, apiName: outage, price: *pretend }]
  scripted-refusal:
    offerings: [{ vendor: scripted, apiName: refusal, price: *pretend }]
  scripted-broken-json:
    offerings: [{ vendor: scripted, apiName: broken-json, price: *pretend }]

routes:
  # A model whose key is not set is skipped.
  chat:
    models: [anthropic/claude-sonnet-5, openai/gpt-5-mini, scripted-echo]
  # The first model answers 503, so the second is asked.
  failover:
    models: [scripted-outage, scripted-echo]
  # The first model refuses, so the fallback is asked.
  refusal:
    models: [scripted-refusal]
    refusalFallbacks: [scripted-echo]

prompts:
  # POST /v1/prompts/capital/run with {"data": {"country": "France"}}
  capital:
    template: "What is the capital of {{ country }}?"
    templateRole: user
    models: [chat]
  # POST /v1/prompts/repair/run. The model's JSON is damaged, and the result lists the repairs.
  repair:
    template: Answer in JSON.
    models: [scripted-broken-json]
    outputType: object

budgets:
  demo: { ceilingUsd: 5, period: day }

clients:
  demo: { keyEnv: FAIRLEAD_CLIENT_KEY, budget: demo }
