"""What the core must know of DeepEval without importing it, or `adjudge.compat`."""


def is_from_deepeval(value: object) -> bool:
    return any(kind.__module__.startswith("deepeval.") for kind in type(value).__mro__)


def escape_deepeval_tags(text: str) -> str:
    """Break DeepEval's image tags in a user's text, since it would open any path or URL in one."""
    return text.replace("[DEEPEVAL:", "[DEEPEVAL :")
