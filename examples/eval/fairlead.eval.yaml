description: Routing support tickets
prompts:
  - label: short
    raw: 'Answer as JSON with "team" and "urgent". Ticket: {{ ticket }}'
  - label: guided
    id: file://guided.json
providers: [scripted-careful, scripted-hasty]
defaultTest:
  assert:
    - type: is-json
      metric: format
      value:
        required: [team, urgent]
        properties:
          team: { enum: [billing, engineering, product, accounts] }
          urgent: { type: boolean }
tests: file://tickets.csv
