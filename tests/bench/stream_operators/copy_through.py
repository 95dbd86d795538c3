"""Changes nothing."""


def run(filled):
    return {"filled": list(filled)}
