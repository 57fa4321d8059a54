def get_var(name, prompt, others):
    return {"output": f"{name} for {others['word']}"}
