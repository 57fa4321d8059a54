export const prompt = ({ vars }) => `${vars.word} from JavaScript, {{ extra }}`;

export const tests = () => [
  { description: "made by JavaScript", assert: [{ type: "contains", value: "Python" }] },
];

export const expected = (_, { vars }) => `${vars.word} from`;

export const score = ({ loud, named }) => ({
  pass: named === 1,
  score: (loud + 3 * named) / 4,
  reason: "weighed",
});
