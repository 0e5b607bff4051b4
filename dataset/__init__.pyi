from .auditing.audit import audit as audit
from .clean.mask import mask_texts as mask_texts
from .mie import export_mie as export_mie
from .mie import import_mie as import_mie
from .readers.records import RawOptions as RawOptions
from .segmenting import read_dialogues as read_dialogues
from .segmenting import segment as segment
from .spans import export_spans as export_spans
from .spans import import_spans as import_spans
from .splits import build_splits as build_splits


from .auditing.phrases import grow_ontology as grow_ontology
from .narrowing import narrow_ontology as narrow_ontology
