vars: { greeting: Hello }
assert: [{ type: not-contains, value: Zed }]
