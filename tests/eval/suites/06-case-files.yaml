description: Cases in YAML, JSON and JSONL files, and scenarios
prompts: ["{{ greeting }} {{ name }}"]
providers: [echo]
defaultTest: file://cases/default.yaml
tests:
  - file://cases/part-*.yaml
  - file://cases/list.json
  - file://cases/rows.jsonl
  - { description: inline, vars: { name: Ed } }
scenarios:
  - config:
      - { vars: { greeting: Hola, wanted: Hola } }
      - { vars: { greeting: Ciao, wanted: Salut } }
    tests:
      - { description: scenario, vars: { name: Flo }, assert: [{ type: starts-with, value: "{{ wanted }}" }] }
