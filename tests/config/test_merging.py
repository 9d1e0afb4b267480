from pathlib import Path

import pytest
import yaml

from hosc_lightning.config.tree import get_value


@pytest.fixture
def resolve_flags(hosc_train):
    """A function that returns the config that ``fit --print_config`` resolves from flags."""
    return lambda *flags: yaml.safe_load(hosc_train("fit", *flags, "--print_config").out)


def test_paper_configs_match_published_protocol(resolve_flags):
    for task, beta, first_omega in [("image", 14, None), ("audio", 5, 3000)]:
        config = resolve_flags("--config", f"paper/{task}.yaml")
        model, hosc_arguments = config["model"], get_value(config, "model.activation.init_args")
        assert (hosc_arguments["beta"], hosc_arguments["omega"], hosc_arguments["first_omega"]) == (
            beta,
            30,
            first_omega,
        )
        assert (model["width"], model["depth"], model["calibration"]) == (256, 3, None)
        assert get_value(config, "model.optimizer.class_path") == "torch.optim.Adam"
        assert get_value(config, "model.optimizer.init_args.lr") == 5e-4
        assert get_value(config, "data.batch_size") is None
        assert get_value(config, "trainer.max_steps") == 5000
        assert get_value(config, "trainer.precision") == "32-true"


def test_activation_override_applies_preset_and_drops_previous_arguments(resolve_flags):
    config = resolve_flags("--config=paper/audio.yaml", "--model.activation=wire")
    wire_arguments = get_value(config, "model.activation.init_args")
    assert (wire_arguments["omega"], wire_arguments["first_omega"]) == (20, None)
    assert get_value(config, "model.optimizer.init_args.lr") == 5e-3
    config = resolve_flags("--config=paper/image.yaml", "--model.activation=relu")
    assert get_value(config, "model.encoding.class_path").endswith("Positional")


def test_flags_override_presets_and_later_configs(resolve_flags):
    flags = ["--model.optimizer.lr=1e-4", "--model.activation.scale=3", "--model.width=7"]
    config = resolve_flags(*flags, "--model.activation", "gauss", "--config", "paper/image.yaml")
    assert get_value(config, "model.optimizer.init_args.lr") == 1e-4
    assert get_value(config, "model.activation.init_args.scale") == 3
    assert get_value(config, "model.width") == 7


def test_selecting_default_activation_leaves_config_unchanged(resolve_flags):
    assert resolve_flags("--model.activation=hosc") == resolve_flags()


def test_budget_flag_replaces_config_budget(resolve_flags):
    config = resolve_flags("--config=paper/image.yaml", "--trainer.max_time=1:00:00:00")
    assert get_value(config, "trainer.max_steps") == -1
    assert get_value(config, "trainer.max_time") == "1:00:00:00"


def test_partial_config_overlays_tuned_config_of_input(resolve_flags, audio_path):
    config_text = "model:\r\n  width: 12\r\n  depth: ${.width}\r\n  optimizer.lr: 1e-4\r\n"
    Path("partial.yaml").write_bytes(config_text.encode("utf-8-sig"))
    config = resolve_flags(audio_path, "--config=partial.yaml")
    assert (config["task"], get_value(config, "model.depth")) == ("audio", 12)
    assert get_value(config, "model.optimizer.init_args.lr") == 1e-4
    assert get_value(config, "model.calibration") is not None


def test_dataset_name_selects_task(resolve_flags):
    assert resolve_flags("--data.dataset", "bach")["task"] == "audio"


def test_local_config_shadows_packaged_config(resolve_flags):
    Path("image.yaml").write_text("model: {width: 5}")
    assert get_value(resolve_flags("--config", "image.yaml"), "model.width") == 5


def test_printed_config_round_trips(hosc_train):
    config_text = hosc_train("fit", "--model.activation=wire", "--print_config").out
    Path("printed.yaml").write_text(config_text)
    assert hosc_train("fit", "--config=printed.yaml", "--print_config").out == config_text
