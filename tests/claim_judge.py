"""What the stand-in answers in tests of claim normalization."""

import re

from standin import Response


def field(request, name):
    found = re.search(rf"<{name}[-\w]*>\n(.*?)\n</{name}", request.prompt, re.DOTALL)
    return found and found[1]


def one_rewrite(request):
    """Writes `draft of <post>`, which scores 2, and rewrites it as `claim of <post>`, for 9."""
    post = field(request, "input") or request.prompt
    if request.schema is None:
        return f"{'claim' if field(request, 'draft') else 'draft'} of {post}"
    if "score" not in request.schema["properties"]:
        return None
    score = 9 if field(request, "actual_output") == f"claim of {post}" else 2
    return Response({"reason": f"about {post}", "score": score})
