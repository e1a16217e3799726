"""Switches off what the model libraries would report home. Call it before importing them."""

import os


def refuse_telemetry() -> None:
    os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"
    os.environ["NNCF_CI"] = "1"  # its only switch
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
