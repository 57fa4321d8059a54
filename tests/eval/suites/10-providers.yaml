description: Providers and their settings, latency and cost
prompts: ['[{"role": "system", "content": "Be brief."}, {"role": "user", "content": "{{ text }}"}]']
providers:
  - { id: "openai:chat:mirror", label: defaults }
  - id: openai:chat:mirror
    label: tuned
    config:
      apiBaseUrl: "{{ env.LAB_URL }}/v1"
      apiKey: written-in-the-suite
      headers: { x-team: red }
      temperature: 0.7
      max_tokens: 50
      stop: [END]
      passthrough: { mood: calm }
  - id: anthropic:messages:mirror
    label: messages
    config: { apiBaseUrl: "{{ env.LAB_URL }}", apiKey: written-in-the-suite, max_tokens: 77 }
  - { id: "openai:chat:slow", label: slow }
  - { id: "openai:chat:parrot", label: priced, config: { inputCost: 0.001, outputCost: 0.002 } }
  - { id: "openai:chat:down", label: down }
  - { id: "openai:chat:prude", label: prude }
  - { id: "openai:chat:brief", label: brief }
  - id: openai:chat:caller
    label: caller
    config: { tools: "file://data/tools.yaml" }
defaultTest:
  vars: { text: Oslo }
tests:
  - description: default settings
    providers: [defaults, tuned]
    assert:
      [
        {
          type: javascript,
          value: "const it = JSON.parse(output); it.temperature === 0 && (it.max_tokens ?? it.max_completion_tokens) === 1024",
        },
      ]
  - description: own settings
    providers: [defaults, tuned]
    assert:
      [
        {
          type: contains-all,
          value: ['"temperature":0.7', '"max_tokens":50', '"stop":["END"]', '"mood":"calm"', '"team":"red"'],
        },
      ]
  - description: the system prompt is lifted
    providers: [messages]
    assert:
      [{ type: contains-all, value: ['"system":"Be brief."', '"turns":["user: Oslo"]', '"max_tokens":77'] }]
  - { description: too slow, providers: [slow], assert: [{ type: latency, threshold: 200 }] }
  - {
      description: not too quick,
      providers: [slow],
      assert: [{ type: not-latency, threshold: 200 }, { type: latency, threshold: 60000 }],
    }
  - { description: cheap enough, providers: [priced], assert: [{ type: cost, threshold: 0.06 }] }
  - { description: too dear, providers: [priced], assert: [{ type: cost, threshold: 0.04 }] }
  - { description: not cost, providers: [priced, slow], assert: [{ type: not-cost, threshold: 0.04 }] }
  - { description: a failed model, providers: [down], assert: [{ type: not-contains, value: x }] }
  - { description: the provider refuses, providers: [prude, priced], assert: [{ type: is-refusal }] }
  - {
      description: finish reason,
      providers: [brief, priced],
      assert: [{ type: finish-reason, value: length }],
    }
  - description: tool calls
    providers: [caller]
    assert:
      [
        { type: javascript, value: "JSON.parse(output[0].function.arguments).city === 'Oslo'" },
        { type: is-json },
      ]
