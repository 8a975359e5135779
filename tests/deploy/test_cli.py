import numpy as np
import pytest
from cityscapesscripts.helpers.labels import trainId2label

import tdodif
from tdodif.config.model import Model
from tdodif.data.classes import CITYSCAPES
from tdodif.data.video import write_video
from tdodif.errors import UserError
from tdodif.models.initial import initial_model
from tdodif.models.model_file import save_model
from tests import support
from tests.networks import tiny_segmenter
from tests.support import TINY, call, pictures, pngs, save, view, write_clip

IMAGES = [view(1, index).image for index in range(3)]


@pytest.fixture
def predict(tmp_path):
    save_model(tmp_path / "m.safetensors", tiny_segmenter(CITYSCAPES))
    save(tmp_path / "in/sub dir/a.b.PNG", IMAGES[0], format="png")
    write_clip(tmp_path / "in/clip.mp4", IMAGES, [0, 0.5, 1])

    def run(source, out, *options):
        model = tmp_path / "m.safetensors"
        call(
            "predict",
            model,
            tmp_path / source,
            "--out",
            tmp_path / out,
            "--allow-import",
            TINY,
            *options,
        )
        return pngs(tmp_path / out)

    return run


def test_a_timm_models_prediction_ends_without_a_word(tmp_path):
    """timm imports Triton, which lists its objects as leaked unless Python collects them."""
    model = initial_model(Model(name="timm/test_resnet", pretrained=False), CITYSCAPES)
    save_model(tmp_path / "m.safetensors", model)
    save(tmp_path / "in/a.png", IMAGES[0])
    arguments = "predict", "m.safetensors", "in", "--out", "out"
    assert support.tdodif(*arguments, cwd=tmp_path, TQDM_DISABLE="1") == ""
    assert (tmp_path / "out/a.png").exists()


def test_each_input_and_form(predict, tmp_path):
    expected = [tdodif.predict(tiny_segmenter(CITYSCAPES).place("cpu"), image) for image in IMAGES]
    frames = {f"clip/00000{index}.png": mask for index, mask in enumerate(expected)}
    np.testing.assert_equal(predict("in", "ids"), {"sub dir/a.b.png": expected[0], **frames})
    assert len(predict("in/clip.mp4", "sampled", "--frame-rate", 1)) == 2

    image = "in/sub dir/a.b.PNG"
    label_ids = np.vectorize(lambda train_id: trainId2label[train_id].id)(expected[0])
    np.testing.assert_equal(predict(image, "cs", "--form", "cityscapes"), {"a.b.png": label_ids})
    np.testing.assert_equal(
        predict(image, "acdc", "--form", "acdc"), {"labelTrainIds/a.b.png": expected[0]}
    )
    blended = 0.45 * IMAGES[0] + 0.55 * np.array(CITYSCAPES.colours)[expected[0]]
    np.testing.assert_allclose(
        predict(image, "over", "--form", "overlay")["a.b.png"], blended, atol=1
    )
    predict("in/clip.mp4", "movie", "--form", "video")
    movie = pictures(tmp_path / "movie/clip.mp4")
    assert len(movie) == 3
    assert np.abs(movie[0] - blended).mean() < 12


def test_a_fast_videos_network_sees_only_key_frames_unless_asked(predict, tmp_path, monkeypatch):
    monkeypatch.setattr("tdodif.models.model_file.default_device", lambda: "cpu")
    pan = [view(1, 0, size=(96, 160)).image[:, shift : shift + 128].copy() for shift in range(7)]
    write_video(tmp_path / "pan.mp4", pan, 30)
    model = tiny_segmenter(CITYSCAPES).place("cpu")
    exact = [tdodif.predict(model, image) for image in pictures(tmp_path / "pan.mp4")]

    def equal_shares(*options):
        masks = predict("pan.mp4", "out", *options)
        return np.array([np.mean(masks[f"pan/{i:06d}.png"] == exact[i]) for i in range(7)])

    assert equal_shares("--every-frame").min() == 1
    shares = equal_shares()
    assert np.flatnonzero(shares == 1).tolist() == [0, 3, 6]
    assert shares.min() > 0.8, "an untrained network flickers from one frame to the next"


def test_predict_never_writes_among_its_inputs_or_over_its_own_output(predict, tmp_path):
    for source, out in (("in", "in/masks"), ("in/sub dir/a.b.PNG", "in/sub dir")):
        with pytest.raises(UserError, match="among the inputs"):
            predict(source, out)
    save(tmp_path / "in/sub dir/a.b.jpg", IMAGES[0])
    with pytest.raises(UserError, match="would share the output name"):
        predict("in", "out")


@pytest.mark.parametrize("other", ["truth", "corrected mask", "linked input"])
def test_predict_replaces_no_file_but_its_own(predict, tmp_path, other):
    taken = tmp_path / "out/sub dir/a.b.png"
    if other == "linked input":
        save(taken, IMAGES[1])
        (tmp_path / "in/sub dir/a.b.PNG").unlink()
        (tmp_path / "in/sub dir/a.b.PNG").symlink_to(taken)
    else:
        if other == "corrected mask":
            predict("in", "out")
        save(taken, view(1, 0).labels)
    before = pngs(tmp_path / "out")
    with pytest.raises(UserError, match=r"a\.b\.png was not written by"):
        predict("in", "out")
    np.testing.assert_equal(pngs(tmp_path / "out"), before)


def test_another_frame_rate_leaves_no_stale_masks(predict):
    predict("in", "out")
    np.testing.assert_equal(
        predict("in", "out", "--frame-rate", 1), predict("in", "new", "--frame-rate", 1)
    )


def test_init_overwrites_nothing(tmp_path):
    call("init", tmp_path, "--example", "foggy-zurich")
    assert "foggy_zurich" in (tmp_path / "config.yaml").read_text()
    with pytest.raises(UserError, match="exists already"):
        call("init", tmp_path)
    with pytest.raises(UserError, match=r"Choose from .*foggy-zurich"):
        call("init", tmp_path / "new", "--example", "zurich")


def test_predict_stops_at_a_gpu_that_torch_cannot_use(predict, tmp_path, monkeypatch):
    def built_for_the_cpu():
        raise AssertionError("Torch not compiled with CUDA enabled")

    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    monkeypatch.setattr("torch.cuda.init", built_for_the_cpu)
    with pytest.raises(UserError, match=r"not compiled with CUDA.*CUDA_VISIBLE_DEVICES=-1"):
        predict("in", "out")
    assert not (tmp_path / "out").exists()
