description: Programs as prompts, tests, variables, filters, assertions and scoring
prompts:
  - { label: filtered, raw: "{{ word | shout('!') }} {{ extra }}" }
  - { label: js, id: "file://programs.mjs:prompt" }
  - { label: py, id: "file://programs.py:prompt" }
providers: [openai:chat:parrot]
nunjucksFilters:
  shout: shout.cjs
defaultTest:
  vars: { word: tea, extra: "file://variable.py" }
tests:
  - { path: "file://programs.py:generate", config: { words: [one, three] } }
  - file://programs.mjs:tests
  - description: python in place
    assert:
      - { type: python, value: "len(output) / 100", threshold: 0.15 }
      - type: not-python
        value: |
          first = output.split()[0]
          return {"pass": first.isupper(), "score": 0.25, "reason": first}
  - description: python that raises
    assert: [{ type: python, value: "1 / 0" }]
  - description: a python file and transform
    options: { transform: "file://programs.py:reverse" }
    assert: [{ type: python, value: "file://programs.py:ends_with", config: { ending: AET } }]
  - description: a value from a script
    assert: [{ type: contains, value: "file://programs.mjs:expected" }]
  - description: transformVars
    options: { transformVars: "{ ...vars, word: vars.word + 'pot' }" }
    assert: [{ type: icontains, value: teapot }]
  - description: a scoring function
    assertScoringFunction: file://programs.mjs:score
    assert:
      - { type: contains, value: TEA, metric: loud }
      - { type: icontains, value: tea, metric: named }
  - description: max-score
    assert: [{ type: javascript, value: "output.length / 100" }, { type: max-score }]
