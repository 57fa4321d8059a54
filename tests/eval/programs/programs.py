def prompt(context):
    return [{"role": "user", "content": context["vars"]["word"] + " from Python"}]


def generate(config):
    check = [{"type": "icontains", "value": "three"}]
    return [{"description": f"made for {word}", "vars": {"word": word}, "assert": check} for word in config["words"]]


def reverse(output, context):
    return output[::-1]


def ends_with(output, context):
    return output.endswith(context["config"]["ending"])
