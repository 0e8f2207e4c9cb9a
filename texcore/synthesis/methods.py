"""The registry of synthesis methods, and the validation of their settings."""

from collections.abc import Mapping
from importlib import import_module
from typing import TYPE_CHECKING, Any, TypedDict

from texcore.errors import check_choice, validate_settings

if TYPE_CHECKING:
    from texcore.synthesis.synthesizer import Settings

#: Method name to settings class name. The class is in the module of the method's name, with underscores.
METHODS = {
    "noise": "Noise",
    "victor-conte": "VictorConte",
    "portilla-simoncelli": "PortillaSimoncelli",
    "gatys": "Gatys",
}
#: The values besides its settings that determine a method's output, such as a hash of the weights.
type Identity = Mapping[str, object]


class Details(TypedDict, total=False):
    """What a method reports for one image. The keys are stored in cached PNG files and in ``stimuli.json``."""

    error: float
    loss: float
    coordinate: str
    value: float


def read_settings(method: str, settings: Mapping[str, Any]) -> "Settings":
    """Validate the ``settings`` of ``method`` and fill in the defaults. Numeric strings are converted."""
    check_choice("method", method, METHODS)
    module = import_module(f"{__package__}.{method.replace('-', '_')}")
    settings_class: type[Settings] = getattr(module, METHODS[method])
    return validate_settings(settings_class, settings, f"{method} setting")
