"""Loopback imitations of the paid services. They take ScriptedModel's scripts, and refuse what the real ones do."""

from tests.providers.vendors.anthropic import Anthropic
from tests.providers.vendors.completions import Compatible, Doubao, Zhipu
from tests.providers.vendors.gemini import Gemini
from tests.providers.vendors.responses import Responses

VENDORS = [Compatible, Responses, Anthropic, Gemini, Doubao, Zhipu]
