"""Keeps the secrets that a run has resolved out of all that it reports."""

import base64
import json
import re
from typing import Any
from urllib.parse import quote, quote_plus, unquote

MASK = "***"
_SHORT = 6  # a shorter secret is masked only as a whole word, or it would shred every message
_IN_URL = re.compile(r"://[^/:@]*:([^@]+)@|[?&][^=&]+=([^&#]{8,})")
_USERINFO = re.compile(r"(?<=://)[^/\s]*@")


def without_credentials(url: str) -> str:
    return _USERINFO.sub("", url) if "@" in url else url


class Redactor:
    __slots__ = ("_forms",)

    def __init__(self) -> None:
        self._forms: set[str] = set()

    def __bool__(self) -> bool:
        return bool(self._forms)

    def add(self, secret: str) -> None:
        """Also covers the encodings in which a server or an error is likely to echo it."""
        if not (text := secret.strip()) or text in self._forms:
            return
        self._forms |= {text, quote(text), quote(text, safe=""), quote_plus(text)}
        self._forms |= {json.dumps(text)[1:-1], repr(text)[1:-1]}
        self._forms.add(base64.b64encode(secret.encode(errors="replace")).decode())
        if "://" in text:
            for password, parameter in _IN_URL.findall(text):
                self.add(unquote(password or parameter))
        elif text.startswith(("Bearer ", "Basic ")):
            self.add(text.partition(" ")[2])

    def text(self, text: str) -> str:
        if not self._forms or not text:
            return text
        # Longest first, so that no part of a long secret survives the masking of a short one.
        for form in sorted(self._forms, key=len, reverse=True):
            if form in text:
                whole_word = rf"(?<![^\W_]){re.escape(form)}(?![^\W_])"
                short = len(form) < _SHORT
                text = re.sub(whole_word, MASK, text) if short else text.replace(form, MASK)
        return text

    def value(self, value: Any) -> Any:
        match value:
            case str():
                return self.text(value)
            case dict():
                return {self.value(key): self.value(item) for key, item in value.items()}
            case list():
                return [self.value(item) for item in value]
        return value
