import csv
import os
import shutil
from pathlib import Path

import pytest
from PIL import Image, ImageOps
from selenium import webdriver
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By

from hosc_lightning.io.previews import read_previews
from hosc_lightning.io.run import Run

TINY_FLAGS = ["--trainer.max_steps=3", "--model.width=8", "--model.encoding=identity"]
SMALL_3D_FLAGS = ["--model.resolution=16", "--data.batch_size=64"]
HTML_FILE_NAME = "=<img src=x onerror=alert(1)>&_%.png"
OFFLINE_FLAGS = "disable-quic no-first-run disable-background-networking disable-component-update"
# Returns each media element's tag, URL, and its width or, after it plays, its duration.
LOAD_MEDIA_SCRIPT = """
const loadElement = async (element) => {
  if (element.tagName === "IMG") {
    element.loading = "eager";
    await element.decode();
    return element.naturalWidth;
  }
  element.muted = true;
  await element.play();
  return element.duration;
};
const media = [...document.querySelectorAll("img, audio, video")];
return Promise.all(media.map(async (m) => [m.tagName.toLowerCase(), m.src, await loadElement(m)]));
"""


@pytest.fixture
def browser():
    chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (chromium and driver):
        pytest.skip("needs chromium and chromedriver on PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    flags = [
        "headless",
        "disable-gpu",
        "disable-sync",
        "window-size=1200,1400",
        *OFFLINE_FLAGS.split(),
    ]
    flags += ["autoplay-policy=no-user-gesture-required"]
    for flag in flags + ["no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0):
        options.add_argument(f"--{flag}")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as chrome:
        yield chrome


def load_media(browser, url_prefix):
    """Load the current page's media, each from under ``url_prefix``, and return their tag names."""
    media = browser.execute_script(LOAD_MEDIA_SCRIPT)
    assert all(url.startswith(url_prefix) and size > 0 for _, url, size in media)
    assert browser.get_log("browser") == []
    return {tag for tag, _, _ in media}


def test_pages_of_every_task_load_in_browser_after_move(
    browser, hosc_train, image_path, audio_path, video_path, scene_path, mesh_path
):
    signals = {
        "Images": ([image_path.rename(HTML_FILE_NAME)], {"img"}),
        "Audio": ([audio_path], {"img", "audio"}),
        "Video": ([video_path], {"img", "video"}),
        "NeRF": ([scene_path, "--data.dataset.test_every=4", *SMALL_3D_FLAGS], {"img", "video"}),
        "Shapes": ([mesh_path, *SMALL_3D_FLAGS], {"img"}),
    }
    Path("shared").mkdir()
    for name, (flags, _) in signals.items():
        hosc_train("fit", *flags, *TINY_FLAGS, f"--out=runs/{name}")
        shutil.copy(f"runs/{name}/report.html", f"shared/{name}.html")
    hosc_train("report", "runs", "--out=site")
    shutil.rmtree("runs")
    site = Path("site").rename("moved #1").resolve()
    for name, (_, expected_tags) in signals.items():
        browser.get(Path(f"shared/{name}.html").resolve().as_uri())
        assert load_media(browser, "data:") == expected_tags
        browser.get((site / "index.html").as_uri())
        browser.find_element(By.LINK_TEXT, name).click()
        assert load_media(browser, site.as_uri()) == expected_tags
        assert browser.find_elements(By.TAG_NAME, "polyline")

    browser.get(Path("shared/Images.html").resolve().as_uri())
    assert browser.find_element(By.TAG_NAME, "h1").text == f"hosc, {HTML_FILE_NAME}"
    class_names = ("split-view", "split", "zoom")
    view, split, zoom = (browser.find_element(By.CLASS_NAME, name) for name in class_names)
    screenshots = [view.screenshot_as_png]
    for slider, key in [(split, Keys.HOME), (split, Keys.END), (zoom, Keys.END)]:
        slider.send_keys(key)
        screenshots.append(view.screenshot_as_png)
    assert len(set(screenshots)) == 4
    actions = ActionChains(browser, duration=0)
    actions.drag_and_drop_by_offset(view, -view.size["width"] // 4, 0).perform()
    assert int(split.get_property("value")) == pytest.approx(25, abs=1)
    assert browser.get_log("browser") == []


def test_report_labels_runs_by_varied_settings_without_input_data(
    hosc_train, run_expecting_user_error, image_path
):
    for beta in (2, 5):
        hosc_train(
            "fit", image_path, *TINY_FLAGS, f"--model.activation.beta={beta}", f"--out=b{beta}"
        )
    image_path.unlink()
    assert hosc_train("report", "b2", "b5", "--out=site").err == ""
    with Path("site/results-image.csv").open() as file:
        methods = [row["method"] for row in csv.DictReader(file)]
    assert methods == ["hosc, beta=2.0", "hosc, beta=5.0"]
    assert len(list(Path("site/media").iterdir())) == 5  # Both runs share the reference image.
    hosc_train("report", "b2", "--out=site")
    assert len(list(Path("site/media").iterdir())) == 3
    assert "not a run or a sweep" in run_expecting_user_error("report", "nothing")
    assert "not a report" in run_expecting_user_error("report", "b2", "--out=b5")
    assert "cannot write" in run_expecting_user_error("report", "b2", "--out=b5/config.yaml")
    Path("b5/metrics.json").write_text("{")
    assert "damaged" in run_expecting_user_error("report", "b5")


@pytest.mark.parametrize("target", ["tasks.image.preview_image", "api.run_fit.write_run_page"])
def test_report_failure_keeps_run_and_page_can_be_regenerated(hosc_train, image_path, target):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(f"hosc_lightning.{target}", lambda *_: 1 / 0)
        hosc_train("fit", image_path, *TINY_FLAGS, "--out=run")
    assert Run(Path("run")).metrics["steps"] == 3
    hosc_train("report", "run")
    assert Path("run/report.html").read_text().count("data:image/png") == 3


def test_previews_are_not_regenerated_from_changed_or_missing_input(hosc_train, image_path, caplog):
    hosc_train("fit", image_path, *TINY_FLAGS, "--out=run")
    Path("run/previews.zip").unlink()
    ImageOps.invert(Image.open(image_path)).save(image_path)
    hosc_train("report", "run")
    assert "is not the signal" in caplog.text
    image_path.unlink()
    hosc_train("report", "run")
    assert "does not exist" in caplog.text
    assert "no previews" in Path("run/report.html").read_text()


def test_report_reads_runs_stored_by_earlier_release(hosc_train, project_root):
    shutil.copytree(project_root / "tests/stored", "old")
    for task in ("video", "nerf", "sdf"):  # Their default signals are slow to evaluate.
        Run(Path("old", task)).field_path.unlink()
    hosc_train("report", "old", "--out=site")
    pages = {path.stem for path in Path("site").glob("*.html")}
    assert pages == {"index", "image", "audio", "video", "nerf", "sdf"}
    assert read_previews(Run(Path("old/audio")).previews_path)
    assert "media/" in Path("site/image.html").read_text()


def test_tensorboard_gets_scalars_and_images_and_report_omits_logger(hosc_train, image_path):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    logger_flags = ["--trainer.logger=TensorBoardLogger", "--trainer.logger.save_dir=private"]
    hosc_train("fit", image_path, *TINY_FLAGS, *logger_flags, "--out=run")
    events = EventAccumulator("private/lightning_logs/version_0").Reload()
    assert [event.step for event in events.Scalars("psnr")] == [1, 3]
    final_psnr = Run(Path("run")).metrics["psnr"]
    assert events.Scalars("final/psnr")[0].value == pytest.approx(final_psnr)
    images = events.Images("preview/0")
    assert [(image.width, image.height) for image in images] == [(3 * 32, 24)]
    assert "save_dir" not in Path("run/report.html").read_text()
