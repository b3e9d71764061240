#!/usr/bin/env python3
"""Checks what `tfhist notify` sent with each format's own library: check_messages.py CARD_SCHEMA SLACK TEAMS WEBHOOK SECRET.

Each message is a JSON file with `headers` and `body`.
"""

import json
import sys
from pathlib import Path
from typing import Any

import jsonschema
from slack_sdk.models.blocks import Block
from standardwebhooks import Webhook

MOST_SLACK_BLOCKS = 50


def read(path: str) -> Any:
    return json.loads(Path(path).read_text(encoding="utf-8-sig"))


def main(schema: str, slack: str, teams: str, webhook: str, secret: str) -> None:
    blocks = json.loads(read(slack)["body"])["blocks"]
    assert 0 < len(blocks) <= MOST_SLACK_BLOCKS
    for block in blocks:
        parsed = Block.parse(block)
        assert parsed is not None
        parsed.validate_json()

    (attachment,) = json.loads(read(teams)["body"])["attachments"]
    jsonschema.validate(attachment["content"], read(schema))

    signed = read(webhook)
    Webhook(secret).verify(signed["body"], signed["headers"])


if __name__ == "__main__":
    main(*sys.argv[1:])
