from .auditing import audit as audit
from .mie_release import export_mie as export_mie
from .mie_release import import_mie as import_mie
from .raw.masking import mask_texts as mask_texts
from .raw.options import RawOptions as RawOptions
from .raw.output import segment as segment
from .raw.segmenting import read_dialogues as read_dialogues
from .splits import build_splits as build_splits
