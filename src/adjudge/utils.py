"""DeepEval's import path."""

from adjudge.images import MLLMImage, images_in, split_at_images


def convert_to_multi_modal_array(text: str) -> list[str | MLLMImage]:
    """Split a case's text into its pieces of text and its images, in order.

    Args:
        text: A field of a case, with images formatted into it.
    """
    return split_at_images(text, images_in([text]))
