module.exports = (output, context) => ({ pass: output === context.vars.text, score: 0.75, reason: "same" });
