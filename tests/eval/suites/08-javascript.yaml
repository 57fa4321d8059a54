description: JavaScript assertions and transforms
prompts: ["{{ text }}"]
providers: [echo]
defaultTest:
  vars: { text: '{"n": 3, "word": "tea; pot"}' }
tests:
  - { description: boolean, assert: [{ type: javascript, value: "JSON.parse(output).n === 3" }] }
  - { description: not boolean, assert: [{ type: not-javascript, value: "output.includes('tea')" }] }
  - { description: number, assert: [{ type: javascript, value: "JSON.parse(output).n / 10" }] }
  - { description: zero, assert: [{ type: javascript, value: "0" }] }
  - { description: number under threshold, assert: [{ type: javascript, value: "0.3", threshold: 0.5 }] }
  - { description: not number, assert: [{ type: not-javascript, value: "0.3", threshold: 0.5 }] }
  - {
      description: object,
      assert: [{ type: javascript, value: "({ pass: false, score: 0.25, reason: 'weak' })" }],
    }
  - {
      description: declarations,
      assert: [{ type: javascript, value: "const it = JSON.parse(output); it.word === 'tea; pot';" }],
    }
  - description: a body
    assert:
      - type: javascript
        config: { least: 2 }
        value: |
          const { n } = JSON.parse(output);
          return n >= context.config.least && context.prompt === context.vars.text;
  - {
      description: templated,
      vars: { size: 3 },
      assert: [{ type: javascript, value: "JSON.parse(output).n === {{ size }}" }],
    }
  - { description: promise, assert: [{ type: javascript, value: "Promise.resolve(true)" }] }
  - { description: throws, assert: [{ type: javascript, value: "output.missing.length > 0" }] }
  - { description: not throws, assert: [{ type: not-javascript, value: "output.missing.length > 0" }] }
  - { description: returns text, assert: [{ type: javascript, value: "'yes'" }] }
  - { description: a file, assert: [{ type: javascript, value: "file://data/checks.cjs" }] }
  - { description: a named export, assert: [{ type: javascript, value: "file://data/checks.mjs:isShort" }] }
  - description: transforms
    options: { transform: "JSON.parse(output)" }
    assert:
      - { type: javascript, value: "output.n === 3" }
      - { type: equals, value: TEA, transform: "output.word.slice(0, 3).toUpperCase()" }
      - { type: equals, value: '{"n":3,"word":"tea; pot"}' }
