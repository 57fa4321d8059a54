description: Weights, thresholds and sets
prompts: ["{{ text }}"]
providers: [echo]
defaultTest:
  vars: { text: red green }
  assert: [{ type: contains, value: red, metric: colour }]
tests:
  - { description: one failure fails, assert: [{ type: contains, value: blue }] }
  - { description: threshold met exactly, threshold: 0.5, assert: [{ type: contains, value: blue }] }
  - {
      description: threshold missed by weight,
      threshold: 0.5,
      assert: [{ type: contains, value: blue, weight: 3 }],
    }
  - {
      description: threshold zero,
      threshold: 0,
      vars: { text: grey },
      assert: [{ type: contains, value: blue }],
    }
  - { description: weight zero, assert: [{ type: contains, value: blue, weight: 0 }] }
  - description: only weight zero
    options: { disableDefaultAsserts: true }
    assert: [{ type: contains, value: blue, weight: 0 }]
  - { description: passes but scores low, threshold: 0.9, assert: [{ type: javascript, value: "0.4" }] }
  - description: set needs all
    assert:
      [{ type: assert-set, assert: [{ type: contains, value: green }, { type: contains, value: blue }] }]
  - description: set with a threshold and a weight
    assert:
      - type: assert-set
        threshold: 0.25
        weight: 2
        assert: [{ type: contains, value: green }, { type: contains, value: blue, weight: 3 }]
  - { description: without the defaults, vars: { text: grey }, options: { disableDefaultAsserts: true } }
