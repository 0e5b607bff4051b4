from .drafting import write_notes as write_notes
from .evaluation import evaluate_notes as evaluate_notes
from .training import train_notes as train_notes
from .transcription import transcribe as transcribe
