"""The small local models, and how they are found and loaded."""

import os

# These libraries read the variables as they are imported, and only this package imports them.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
