description: JSON, with and without a schema
prompts: ["{{ text }}"]
providers: [echo]
assertionTemplates:
  city: { type: is-json, value: { type: object, required: [city], properties: { city: { type: string } } } }
tests:
  - description: is-json
    vars: { text: ['{"a": 1}', "[1, 2]", "17", "{a: 1}", 'Here: {"a": 1}', " true "] }
    assert: [{ type: is-json }]
  - description: not-is-json
    vars: { text: ['{"a": 1}', "plain"] }
    assert: [{ type: not-is-json }]
  - description: schema by reference
    vars: { text: ['{"city": "Oslo"}', '{"city": 3}', "{}", "Oslo"] }
    assert: [{ $ref: "#/assertionTemplates/city" }]
  - description: not-is-json with a schema in a file
    vars: { text: ['{"score": 3}', '{"score": 30}', "plain"] }
    assert: [{ type: not-is-json, value: "file://data/score.schema.json" }]
  - description: contains-json
    vars:
      text:
        [
          'Sure: {"a": "}"} done',
          "```json\n{\"a\": [1]}\n```",
          "only [1, 2]",
          "none",
          "{a: 1}",
          'cut {"a": {"b": 1',
        ]
    assert: [{ type: contains-json }]
  - description: contains-json with a schema
    vars: { text: ['{"x": 1} then {"score": 2}', '{"outer": {"score": 2}}', '{"score": "2"}'] }
    assert: [{ type: contains-json, value: "file://data/score.schema.json" }]
  - description: not-contains-json with a schema as YAML text
    vars: { text: ['it is {"score": 2}', 'it is {"other": 2}', "none"] }
    assert: [{ type: not-contains-json, value: "required: [score]" }]
  - description: equals an object
    vars: { text: ['{"b": [1.0, 2], "a": null}', '{"a": null, "b": [2, 1]}', "plain"] }
    assert: [{ type: equals, value: { a: null, b: [1, 2] } }]
  - description: not-equals a list
    vars: { text: ['["x", 1]', '["x", "1"]'], letter: x }
    assert: [{ type: not-equals, value: ["{{ letter }}", 1] }]
