# Two scripted models, so that the suite runs with no key. Their answers are written here; no model is called.
# To try real ones: fairlead eval -r openai:gpt-4o-mini -r anthropic:claude-haiku-4-5
vendors:
  demo:
    script:
      careful:
        - { when: charged twice, text: '{"team": "billing", "urgent": true}', delayMs: 240 }
        - { when: invoice, text: '{"team": "billing", "urgent": false}', delayMs: 210 }
        - { when: error 500, text: '{"team": "engineering", "urgent": true}', delayMs: 310 }
        - { when: dark mode, text: '{"team": "product", "urgent": false}', delayMs: 190 }
        - { text: '{"team": "accounts", "urgent": false}', delayMs: 220 }
      hasty:
        - { when: charged twice, text: '{"team": "billing", "urgent": true}', delayMs: 60 }
        - { when: invoice, text: '{"team": "billing", "urgent": false}', delayMs: 50 }
        - { when: error 500, text: "This looks like one for engineering.", delayMs: 80 }
        - { text: '{"team": "accounts", "urgent": false}', delayMs: 50 }
models:
  scripted-careful:
    offerings: [{ vendor: demo, apiName: careful, price: { input: 3, output: 15 } }]
  scripted-hasty:
    offerings: [{ vendor: demo, apiName: hasty, price: { input: 0.2, output: 0.8 } }]
