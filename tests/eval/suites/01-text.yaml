description: Assertions on text, each also under not-
prompts: ["{{ text }}"]
providers: [openai:chat:parrot, { id: "openai:chat:shouter", label: Loud }]
defaultTest:
  vars: { text: "Paris is in France, since 987" }
tests:
  - { description: equals, assert: [{ type: equals, value: "Paris is in France, since 987" }] }
  - { description: equals a number, providerOutput: "42", assert: [{ type: equals, value: 42 }] }
  - { description: equals does not trim, vars: { text: "a " }, assert: [{ type: equals, value: a }] }
  - { description: not-equals, assert: [{ type: not-equals, value: "{{ text }}" }] }
  - { description: contains, assert: [{ type: contains, value: France }] }
  - { description: contains a number, assert: [{ type: contains, value: 987 }] }
  - { description: not-contains, assert: [{ type: not-contains, value: France }] }
  - { description: not-contains nothing, assert: [{ type: not-contains, value: "{{ unset }}" }] }
  - { description: icontains, vars: { text: "ÉCOLE normale" }, assert: [{ type: icontains, value: école }] }
  - { description: not-icontains, assert: [{ type: not-icontains, value: PARIS }] }
  - { description: contains-any, assert: [{ type: contains-any, value: [Rome, Paris] }] }
  - { description: not-contains-any, assert: [{ type: not-contains-any, value: [Rome, Paris] }] }
  - { description: contains-all, assert: [{ type: contains-all, value: [Paris, 987] }] }
  - { description: contains-all typed, assert: [{ type: contains-all, value: 'Paris, "France, since"' }] }
  - { description: not-contains-all, assert: [{ type: not-contains-all, value: [Paris, France] }] }
  - { description: icontains-any, assert: [{ type: icontains-any, value: [rome, paris] }] }
  - { description: not-icontains-any, assert: [{ type: not-icontains-any, value: [rome, oslo] }] }
  - { description: icontains-all, assert: [{ type: icontains-all, value: [paris, rome] }] }
  - { description: not-icontains-all, assert: [{ type: not-icontains-all, value: [paris, rome] }] }
  - { description: starts-with, assert: [{ type: starts-with, value: Paris }] }
  - { description: not-starts-with, assert: [{ type: not-starts-with, value: Paris }] }
  - { description: regex, assert: [{ type: regex, value: '^[A-Z][a-z]+ .*\d{3}$' }] }
  - { description: regex looks behind, assert: [{ type: regex, value: '(?<=in )Fr(a)nce(?!\1)' }] }
  - { description: not-regex, assert: [{ type: not-regex, value: "[a-z]" }] }
  - {
      description: levenshtein,
      vars: { text: kitten },
      assert: [{ type: levenshtein, value: sitting, threshold: 3 }],
    }
  - {
      description: word-count,
      assert: [{ type: word-count, value: { min: 2, max: 6 } }, { type: not-word-count, value: 5 }],
    }
  - { description: no assertions }
