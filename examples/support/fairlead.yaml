models:
  fast: { vendor: anthropic, apiName: claude-haiku-4-5 }
  smart: { vendor: anthropic, apiName: claude-sonnet-5 }
budgets:
  support: { ceilingUsd: 5, period: day }
defaults: { budget: support }
