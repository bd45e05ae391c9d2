"""What each vendor's models can do, and which protocol reaches them."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from agentpark.providers.config import ProviderConfig

CHAT_MODES = ("chat", "imagechat", "vision_understand", "gui_agent")
MEDIA_MODES = (
    "image_generation",
    "video_generation",
    "video_change_person",
    "model_generation",
    "model_texture_generation",
)
MODES = CHAT_MODES + MEDIA_MODES
FEATURES = ("tools", "output_schema", "thinking", "web_search", "image", "audio", "video", "pdf")

BASE_URLS = {
    "openai": "https://api.openai.com/v1",
    "anthropic": "https://api.anthropic.com/v1",
    "gemini": "https://generativelanguage.googleapis.com/v1beta",
    "doubao": "https://ark.cn-beijing.volces.com/api/v3",
    "zhipu": "https://open.bigmodel.cn/api/paas/v4",
    "dashscope": "https://dashscope.aliyuncs.com/api/v1",
    "hyper3d": "https://api.hyper3d.com/api/v2",
}
_HOSTS = {
    "https://api.openai.com/": "openai",
    "https://api.anthropic.com/": "anthropic",
    "https://generativelanguage.googleapis.com/": "gemini",
    "https://ark.cn-beijing.volces.com/": "doubao",
    "https://open.bigmodel.cn/": "zhipu",
    "https://api.z.ai/": "zhipu",
    "https://api.deepseek.com/": "deepseek",
    "https://openrouter.ai/": "openrouter",
}
_SEEING = "chat vision_understand gui_agent"
_BASICS = "tools output_schema thinking"
# Modes and features, by vendor.
_DECLARED = {
    "openai": (f"{_SEEING} imagechat image_generation", f"{_BASICS} web_search image pdf"),
    "anthropic": (_SEEING, f"{_BASICS} web_search image pdf"),
    "gemini": (f"{_SEEING} imagechat image_generation", f"{_BASICS} web_search image audio video pdf"),
    "doubao": (f"{_SEEING} image_generation video_generation", f"{_BASICS} web_search image video"),
    "zhipu": ("chat", f"{_BASICS} web_search"),
    "zhipu vision": (_SEEING, f"{_BASICS} web_search image video"),
    "deepseek": ("chat", _BASICS),
    "openrouter": (f"{_SEEING} imagechat", f"{_BASICS} web_search image"),
    "compatible": (_SEEING, f"{_BASICS} image"),
    "local": ("chat", _BASICS),
    "dashscope": ("video_change_person", ""),
    "hyper3d": ("model_generation model_texture_generation", ""),
}


class Abilities(NamedTuple):
    vendor: str  # whose variant of the protocol the server speaks
    api: str  # chat, responses, anthropic or gemini
    modes: tuple[str, ...]
    features: tuple[str, ...]

    def lacking(self, needs: tuple[str, ...]) -> list[str]:
        return [need for need in needs if need not in self.modes and need not in self.features]


def abilities_of(config: ProviderConfig) -> Abilities:
    vendor = _vendor(config)
    if config.type in ("anthropic", "gemini"):
        api: str = config.api or config.type
    else:
        api = config.api or ("responses" if config.type == "openai" and not config.base_url else "chat")
    row = vendor
    if vendor == "zhipu" and re.search(r"\dv", config.model or "", re.IGNORECASE):
        row = "zhipu vision"
    elif vendor == "compatible" and api == "responses":
        row = "openai"
    elif vendor in ("openai", "anthropic", "gemini") and api == "chat":
        row = "compatible"
    modes, features = (tuple(names.split()) for names in _DECLARED[row])
    if row == "compatible" and (config.image_model or re.search("gpt-image|dall-e", config.model or "")):
        modes += ("image_generation",)
    if config.modes is not None:
        modes = config.modes
        if "image" not in features and {"vision_understand", "gui_agent"} & set(modes):
            features += ("image",)
    return Abilities(vendor, api, modes, features if config.features is None else config.features)


def mode_named(text: str) -> str | None:
    """A mode by any of its spellings, such as GUIAgent."""
    return _SPELLINGS.get(text.strip().lower().replace("_", "").replace("-", ""))


_SPELLINGS = {mode.replace("_", ""): mode for mode in MODES}


def _vendor(config: ProviderConfig) -> str:
    if config.type != "openai" or not config.base_url:
        return config.type
    known = next((vendor for host, vendor in _HOSTS.items() if f"{config.base_url}/".startswith(host)), None)
    return known or ("deepseek" if (config.model or "").startswith("deepseek-v") else "compatible")
