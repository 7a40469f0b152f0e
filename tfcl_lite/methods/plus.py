"""Each paper's own experts and transfer, with chapter 15's rule for growing and its selector."""

from tfcl_lite.methods import sedem, tfdsvit
from tfcl_lite.methods.values import when

PLUS = when("", memory="fifo", expansion="surprise", selector="patches", expert_weight=0.25)


class TFDSViTPlus(tfdsvit.TFDSViT):
    VALUES = [*tfdsvit.AS_PRINTED, PLUS]
    from_a_paper = False


class SEDEMPlus(sedem.SEDEM):
    # With no feature VAE to keep on one scale, the extractor may learn.
    QUICK = "budget=default|budget=plain|budget=slider"
    VALUES = [
        *sedem.AS_PRINTED,
        PLUS,
        when(QUICK, learning_rate=1e-3, extractor_learning_rate=1e-3),
    ]
    from_a_paper = False
