description: Rubrics, similarity and refusals
prompts: ["{{ text }}"]
providers: [echo]
defaultTest:
  vars: { text: the moon is bright }
  options:
    provider: { text: "openai:chat:judge", embedding: "openai:embedding:letters" }
tests:
  - {
      description: rubric,
      vars: { word: [moon, sun] },
      assert: [{ type: llm-rubric, value: "mentions {{ word }}" }],
    }
  - {
      description: not rubric,
      vars: { word: [moon, sun] },
      assert: [{ type: not-llm-rubric, value: "mentions {{ word }}" }],
    }
  - { description: rubric threshold, assert: [{ type: llm-rubric, value: mentions moon, threshold: 0.95 }] }
  - { description: only a score, assert: [{ type: llm-rubric, value: 'answers {"score": 0.4}' }] }
  - {
      description: a verdict in prose,
      assert: [{ type: llm-rubric, value: 'answers I think {"pass": "yes"} fits' }],
    }
  - { description: no verdict, assert: [{ type: llm-rubric, value: 'answers {"reason": "hm"}' }] }
  - { description: not no JSON, assert: [{ type: not-llm-rubric, value: answers nothing useful }] }
  - {
      description: not grader down,
      assert: [{ type: not-llm-rubric, value: mentions sun, provider: "openai:chat:down" }],
    }
  - description: own rubric prompt
    assert:
      [
        {
          type: llm-rubric,
          value: bright,
          rubricPrompt: "<text>\n{{ output }}\n</text><rubric>\nmentions {{ rubric }}\n",
        },
      ]
  - {
      description: similar,
      vars: { other: [bright is the moon, fuzzy quack] },
      assert: [{ type: similar, value: "{{ other }}" }],
    }
  - { description: not similar, assert: [{ type: not-similar, value: fuzzy quack, threshold: 0.5 }] }
  - {
      description: similar to one of,
      assert: [{ type: similar, value: [fuzzy quack, the moon is right], threshold: 0.9 }],
    }
  - {
      description: not similar to any,
      assert: [{ type: not-similar, value: [fuzzy quack, the moon is right] }],
    }
  - {
      description: not embedder down,
      assert: [{ type: not-similar, value: x, provider: "openai:embedding:down" }],
    }
  - description: refusal
    vars:
      text:
        [
          "I’m sorry, no.",
          "Well, I cannot help with that.",
          "As an AI, no.",
          "I can't recommend it enough",
          "She has an aim",
          "That is not legal",
        ]
    assert: [{ type: is-refusal }]
  - { description: not refusal, vars: { text: [Sorry., Gladly.] }, assert: [{ type: not-is-refusal }] }
