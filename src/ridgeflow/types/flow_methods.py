"""The names of the ridge flow methods. This module imports no numerical library, so `--help` can list them."""

from typing import Literal, get_args

FlowMethod = Literal["auto", "gradient", "stft", "fomfe", "dictionary", "dictionary-published", "network"]
FLOW_METHODS: tuple[FlowMethod, ...] = get_args(FlowMethod)
DICTIONARY_METHODS: tuple[FlowMethod, ...] = ("dictionary", "dictionary-published")
