description: Prompts in place and in files, as text and as chats
prompts:
  - "Inline {{ topic }}"
  - file://prompts/two.txt
  - file://prompts/*.md
  - file://prompts/chat.json
  - file://prompts/chat.yaml
  - { raw: "Labelled {{ topic }}", label: special }
providers: [openai:chat:mirror]
tests:
  - description: the topic arrives whole
    vars: { topic: "a \"quoted\"\nline" }
    assert: [{ type: javascript, value: "JSON.parse(output).turns.at(-1).includes(context.vars.topic)" }]
  - description: has a system turn
    vars: { topic: bees }
    assert: [{ type: contains, value: "system: Be brief" }]
  - {
      description: one prompt only,
      prompts: [special],
      vars: { topic: ants },
      assert: [{ type: contains, value: Labelled }],
    }
