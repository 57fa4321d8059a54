- role: system
  content: Be kind.
- role: user
  content: "YAML {{ topic }}"
