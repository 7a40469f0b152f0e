"""Controls that no setting gives: a method of the book, with one of its parts taken away."""

from torch import Tensor

from tfcl_lite.methods.learner import Learner
from tfcl_lite.methods.tfdsvit import TFDSViT


class NoAttention(TFDSViT):
    """Its attention blocks read zeros and give zeros, so only the shortcut sees the image."""

    def patches(self, images: Tensor, index: int) -> Tensor:
        return 0 * super().patches(images, index)


FILE = "tfcl_lite/results/controls.py"  # as a command names it, in a checkout
CONTROLS: dict[str, type[Learner]] = {"NoAttention": NoAttention}
