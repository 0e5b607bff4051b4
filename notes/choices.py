"""The models that can be chosen. The command line lists them without loading any."""

# Each writer that can be trained, and its module.
WRITERS = {"faithful": "faithful.writer", "rules": "rules", "pointer-generator": "pointer.writer"}
DEFAULT_WRITER = "faithful"
OPTIMISERS = ("adam", "adadelta")

SPEECH_MODEL = "openai/whisper-small"
