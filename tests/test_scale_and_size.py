"""Augmented images keep their scale, and a record's state is the largest along the run."""

import pytest
import torch

import tfcl_lite as tfcl
from tests.tiny import feed, small_learner, small_settings
from tfcl_lite.experiment.loop import Experiment


@pytest.mark.parametrize("method", ["tfdsvit", "sedem", "tfdsvit-plus", "sedem-plus"])
def test_every_network_reads_augmented_images_at_the_scale_of_plain_ones(method, tiny):
    def largest_input(augment):
        learner, found = small_learner(method, tiny, augment=augment), []
        for layer in learner.modules():
            layer.register_forward_pre_hook(lambda _, given: found.append(given[0].abs().max()))
        feed(learner, tfcl.split_stream(tiny), stop=2)
        assert learner.distort(tiny.x_train[:4]).dtype == torch.uint8
        assert learner.provenance()["revision"] == augment  # a sweep runs the old ones again
        return max(found)

    assert largest_input(True) < 2 * largest_input(False)


@pytest.mark.parametrize("method", ["sedem", "tfdsvit", "cn-dpm", "dynamic-ocm"])
def test_a_buffer_that_was_just_emptied_still_counts(method, tiny):
    settings = small_settings(method)  # the papers' methods grow at every third batch
    run = Experiment(method, tiny, settings=settings, eval_every=0)
    run.twentieth, sizes = 3, []  # and those are the batches at which the loop measures
    while not run.done:
        run.step()
        sizes.append(run.learner.state_bytes())
    assert run.finish().state_bytes >= max(sizes)


def test_the_largest_state_survives_a_resume(tiny, tmp_path):
    class Hoarder(tfcl.Learner):
        def learn(self, x, y):
            self.hoard = torch.zeros(10_000 * (self.batches == 1), dtype=torch.uint8)
            self.note_size()
            self.hoard = torch.zeros(0)

        def classify(self, x):
            return torch.zeros(len(x), dtype=torch.int64)

    begun = Experiment(Hoarder, tiny)
    for _ in range(4):
        begun.step()
    begun.save(tmp_path / "checkpoint.pt")
    with pytest.warns(UserWarning, match="carries on"):
        record = tfcl.run(Hoarder, tiny, checkpoint=tmp_path, progress=False)
    assert record.state_bytes == 10_000 + torch.Generator().get_state().nbytes
