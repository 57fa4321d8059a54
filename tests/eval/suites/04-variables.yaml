description: Lists, files, templates and the environment in variables
env: { PLACE: the lab }
prompts:
  [
    "{{ env.GREETING }} {{ who }} in {{ env.PLACE }}{% if things %}:{% for it in things %} {{ it.name | upper }}{% endfor %}{% endif %}{{ end }}",
  ]
providers: [echo]
defaultTest:
  assert: [{ type: not-contains, value: "{{ banned }}" }]
  vars: { banned: Bo }
tests:
  - { description: two lists, vars: { who: [Ada, Bo], end: ["!", "?"] } }
  - { description: a list of objects stays whole, vars: { who: Cy, things: [{ name: pen }, { name: bo }] } }
  - description: expansion off
    options: { disableVarExpansion: true }
    vars: { who: Di, wanted: [Di, Ed] }
    assert: [{ type: contains-any, value: "{{ wanted }}" }]
  - { description: a file, vars: { who: "file://data/name-1.txt" } }
  - { description: a glob, vars: { who: "file://data/name-*.txt" } }
  - { description: variables from a file, vars: data/vars.yaml }
  - {
      description: one names another,
      vars: { who: "{{ title }} Fay", title: "{{ rank | capitalize }}", rank: doctor },
    }
  - { description: braces that name nothing, vars: { who: "{{ nobody }}" } }
  - { description: last line break, vars: { who: "Gus\n" }, assert: [{ type: contains, value: "Gus in" }] }
  - { description: prefix and suffix, vars: { who: Hal }, options: { prefix: "{{ who }}: ", suffix: " Bo" } }
  - {
      description: value in a file,
      vars: { who: Bob, banned: x },
      assert: [{ type: contains, value: "file://data/name-2.txt" }],
    }
