import { tickets } from "../connections/scripted.ts";

const suite = `description: Ticket triage

prompts:
  - file://triage.txt

providers:
  - scripted/large
  - scripted/medium
  - scripted/small

defaultTest:
  assert:
    - type: is-json
    - type: contains
      value: "{{ team }}"
    - type: javascript
      value: output.length < 80

tests: file://cases.csv
`;

export const exampleFiles = {
  "suite.yaml": suite,
  "triage.txt": "Route this ticket to billing, technical or account. Reply in JSON.\n\n{{ ticket }}\n",
  "cases.csv": `ticket,team\n${tickets.map(([text, team]) => `${text},${team}\n`).join("")}`,
};
