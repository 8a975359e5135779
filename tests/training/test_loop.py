from functools import partial

import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from tdodif.config.settings import Train
from tdodif.errors import UserError, explained
from tdodif.training import loop, losses
from tdodif.training.batch_norm import freeze_statistics, reestimate_statistics
from tdodif.training.distributed import launch, rank
from tdodif.training.objective import SelfTraining
from tdodif.training.optimiser import make_optimizer, rate_factor
from tests.networks import tiny_segmenter

SETTINGS = Train(encoder_lr_factor=0.1, mix_weight=1, depth_weight=0.01, spatial_weight=0.1)


def random_batch(index):
    generator = torch.Generator().manual_seed(index)

    def draw(high, *shape):
        return torch.randint(high, (2, *shape), generator=generator)

    def crops():
        maps = {
            "labels": draw(8, 16, 16),
            "superpixels": draw(5, 16, 16),
            "depth": 1.0 + draw(50, 16, 16),
        }
        return {"image": draw(256, 3, 32, 32).byte(), "usable": draw(9, 16, 16) > 0, **maps}

    return {"source": crops(), "target": crops()}


def objective():
    model = tiny_segmenter()
    model.add_correlation(16)
    return SelfTraining(model, SETTINGS, torch.ones(8)).train()


def train(saved, batches=random_batch, steps=25):
    trained = objective()
    history = loop.fit(
        trained,
        batches,
        make_optimizer(trained.model, SETTINGS),
        steps=steps,
        rate_factor=partial(rate_factor, power=1),
        after_step=trained.after_step,
        saved=saved,
    )
    return trained.state_dict(), history


def interrupted(index):
    if index == 17:
        raise KeyboardInterrupt
    return random_batch(index)


@pytest.mark.parametrize(("fingerprint", "first_step"), [("same", 10), ("other settings", 0)])
def test_a_resumed_run_equals_an_uninterrupted_one(tmp_path, monkeypatch, fingerprint, first_step):
    monkeypatch.setattr(loop, "SAVE_SECONDS", 0)
    with pytest.raises(KeyboardInterrupt):
        train(loop.Progress(tmp_path, "same"), interrupted)
    asked = []
    state, history = train(
        loop.Progress(tmp_path, fingerprint), lambda i: asked.append(i) or random_batch(i)
    )
    expected_state, expected_history = train(None)
    assert asked == list(range(first_step, 25))
    assert history == expected_history
    torch.testing.assert_close(state, expected_state, rtol=0, atol=0)
    curve = EventAccumulator(str(tmp_path)).Reload().Scalars("loss/source")
    assert [point.value for point in curve] == pytest.approx([terms["source"] for terms in history])


def test_a_non_finite_term_is_named():
    class Broken(torch.nn.Linear):
        def forward(self, batch):
            return {
                "fine": self.bias.sum(),
                "temporal": self.weight.sum() / (batch["elapsed"] < 0.5),
            }

    broken = Broken(1, 1)
    with pytest.raises(UserError, match="term temporal is not finite at step 3"):
        loop.fit(broken, lambda _: {}, torch.optim.SGD(broken.parameters(), 0.1), steps=4)


def test_running_out_of_gpu_memory_names_the_settings():
    with pytest.raises(SystemExit, match=r"train\.batch_size.*augment\.crop"), explained():
        raise torch.OutOfMemoryError


class Quadratic(torch.nn.Linear):
    def forward(self, batch):
        return {"distance": (self.weight - batch["goal"]).square().sum()}


def descend(folder):
    model = Quadratic(1, 1, bias=False)
    torch.nn.init.zeros_(model.weight)
    optimizer = torch.optim.SGD(model.parameters(), 0.25)
    loop.fit(model, lambda index: {"goal": torch.tensor(float(index))}, optimizer, steps=2)
    (folder / str(rank())).write_text(str(model.weight.item()))


def test_two_processes_average_the_gradients_of_different_batches(tmp_path):
    launch(partial(descend, tmp_path), 2)
    halfway_to_each_mean = (0.5 / 2 + 2.5) / 2  # batches 0 and 1, then 2 and 3
    assert [float((tmp_path / n).read_text()) for n in "01"] == [halfway_to_each_mean] * 2


def test_the_teacher_is_the_mean_of_the_students_so_far():
    trained = objective()
    for step, value in enumerate([1.0, 2.0, 6.0]):
        torch.nn.init.constant_(trained.model.network.model.classifier.bias, value)
        trained.after_step(step)
    assert trained.mixing.teacher.network.model.classifier.bias.tolist() == pytest.approx([3.0] * 8)


def test_statistics_are_reestimated_on_the_given_images_or_frozen():
    model = tiny_segmenter()
    batches = [torch.randint(100, 200, (2, 3, 32, 32)) for _ in range(3)]
    reestimate_statistics(model, batches)
    convolution, norm = model.network.model.body[:2]
    expected = convolution((torch.cat(batches) - model.mean) / model.std).mean((0, 2, 3)).detach()
    freeze_statistics(model.train())
    model(torch.zeros(2, 3, 32, 32))
    torch.testing.assert_close(norm.running_mean, expected, atol=5e-3, rtol=0)
    assert norm.momentum == 0.1

    halfway = tiny_segmenter()
    reestimate_statistics(halfway, batches, share=0.5)
    torch.testing.assert_close(halfway.network.model.body[1].running_mean, norm.running_mean / 2)
    torch.testing.assert_close(
        halfway.network.model.body[1].running_var, (norm.running_var + 1) / 2
    )


@pytest.mark.parametrize(("share", "expected"), [(1, 3.0), (1 / 4, 6.0)])
def test_a_round_moves_weights_and_statistics_towards_their_mean(share, expected):
    model = tiny_segmenter()
    tensors = model.network.model.classifier.bias, model.network.model.body[1].running_var

    def set_to(value):
        for tensor in tensors:
            torch.nn.init.constant_(tensor, value)

    set_to(7.0)
    trained = SelfTraining(model, Train(average=True), torch.ones(8))
    for step, value in enumerate([1.0, 2.0, 6.0]):
        set_to(value)
        trained.after_step(step)
    trained.mean.copy_to(model, share)
    assert torch.cat(tensors).tolist() == pytest.approx([expected] * 24)


def test_pseudo_labels_cost_cross_entropy_and_dice_without_class_weights():
    model, batch = tiny_segmenter().eval(), random_batch(0)
    settings = Train(target_weight=0.5, dice_weight=2)
    terms = SelfTraining(model, settings, class_weights=torch.rand(8))(batch)
    labels = batch["target"]["labels"]
    log_probs = losses.log_probabilities(model(batch["target"]["image"]).logits, (16, 16))
    plain = torch.nn.functional.nll_loss(log_probs, labels)
    torch.testing.assert_close(terms["target"], plain / 2 + losses.dice_loss(log_probs, labels))


@pytest.mark.gpu
def test_the_losses_fall_on_a_gpu():
    model = tiny_segmenter().place("cuda")
    model.add_correlation(16)
    trained = SelfTraining(model, SETTINGS, torch.ones(8)).train()
    optimizer = torch.optim.Adam(model.parameters(), 1e-2)
    first, *_, last = loop.fit(
        trained, lambda _: random_batch(0), optimizer, steps=60, after_step=trained.after_step
    )
    assert all(last[term] < first[term] for term in ("source", "target", "source depth"))
