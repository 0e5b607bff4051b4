"""Who a speaker's name stands for."""

import re
import shlex
from collections.abc import Mapping, Sequence

from rapidfuzz.distance import OSA

from mieds.core.errors import MiedsError
from mieds.core.tables import plain_name
from mieds.dataset.clean.names import SURNAME, is_name, simplified
from mieds.schemas.dialogue import DOCTOR, PATIENT

DROP = "drop"
SYSTEM = "system"  # a language model's prompt, or a chat program's notice
TEXT = "text"  # not a speaker: in a transcript, the line goes on with the message above

_MOST_NAMED, _LONGEST_NAME = 20, 40
_STAFF = re.compile("(?i)护士|[护药技]师|助理|专家|nurse|pharmacist")
_KNOWN = {
    PATIENT: """患者 病人 患 病患 患方 家属 患者家属 病人家属 家长 患儿 患儿家长 患儿家属 用户 咨询者
        提问者 就诊人 p pt pat patient patients user family guestfamily relative caregiver human""",
    DOCTOR: """医生 大夫 医 医师 医方 主任 主治医生 主治医师 主任医师 副主任医师 接诊医生
        d dr doc doctor physician clinician guestclinician assistant gpt model""",
    SYSTEM: "system developer tool function functioncall observation",
}
_ROLES = {name: role for role, names in _KNOWN.items() for name in names.split()}
_NUMBERING = re.compile(r"(?<=\D)\d{1,2}$|(?<=[^a-z])[a-c甲乙]$")
_NAMED_DOCTOR = re.compile(rf"{SURNAME}\w{{0,2}}(?:医生|大夫|医师|主任|教授)|(?:Dr\.?|Doctor) [A-Z]\w+")
_SOMEBODY = re.compile(
    r"\w{0,4}(?:护士长?|护师|药师|药剂师|技师|营养师|客服|助理|助手|机器人|系统|实习生|管理员|专家|翻译|陪护|护工"
    r"|先生|女士|阿姨|妈妈?|爸爸?|母亲|父亲|儿子|女儿|丈夫|妻子|老公|老婆|奶奶|爷爷|路人|未知|旁白)[a-c甲乙\d]?"
    r"|(?:说话人|发言人|讲话人|speaker|spk|guest|nurse|pharmacist|assistant|system|bot|robot|agent|unknown"
    r"|receptionist|therapist|interpreter|mother|father|wife|husband|son|daughter)[a-z\d]*|[甲乙丙问答]"
    # T and R are temperature and respiration.
    rf"|[a-qsu-z]|[小老]{SURNAME}"
)


class Speakers:
    """The built-in names, and those that the user explained."""

    def __init__(self, given: Mapping[str, str]) -> None:
        self._given = {}
        self._seen: dict[str, str | None] = {}
        for name, meaning in given.items():
            role = meaning if meaning in (DROP, TEXT) else _ROLES.get(plain_name(meaning))
            if role in (None, SYSTEM):
                raise MiedsError(
                    f"--speaker {name}={meaning}: write patient, doctor, drop or text after the =."
                )
            self._given[_key(name)] = role

    def role(self, name: str) -> str | None:
        if name not in self._seen:
            given = self._given.get(_key(name)) or self._given.get(_key(_shown(name)))
            self._seen[name] = given or _built_in_role(simplified(name.strip()))
        return self._seen[name]

    def starts_message(self, prefix: str) -> bool:
        """Whether the word before a colon is somebody, known or not, as against a heading such as 血压."""
        if role := self.role(prefix):
            return role != TEXT
        prefix = simplified(prefix)
        return prefix in ("?", "？") or bool(_SOMEBODY.fullmatch(plain_name(prefix))) or is_name(prefix)


def _key(name: str) -> str:
    """A nickname may be all emoji."""
    return plain_name(name) or name.strip()


def _shown(name: str) -> str:
    """As an error gives it, without a whole phone number. `--speaker` takes this form too."""
    name = re.sub(r"\d[\d -]{2,}(\d{4})", r"..\1", name.strip())[:_LONGEST_NAME]
    return re.sub(r"(?<=[^\x00-\x7f]) (?=\d)", "", name)


def _built_in_role(name: str) -> str | None:
    plain = _NUMBERING.sub("", plain_name(re.sub(r"(?<=.)[(（].*[)）]$", "", name)))
    if plain in _ROLES:
        return _ROLES[plain]
    if _NAMED_DOCTOR.fullmatch(name) and not name.startswith(("谢谢", "那")):
        return DOCTOR
    if plain.isascii() and len(plain) >= 6:
        # One slip of the finger, as in Docotr, cannot turn one long name into another.
        near = (role for known, role in _ROLES.items() if role != SYSTEM and OSA.distance(plain, known) == 1)
        return next(near, None)
    return None


def unknown_speakers(names: Sequence[str]) -> str:
    """The problem, with flags that work as printed."""
    names = [name for name in dict.fromkeys(map(_shown, names)) if name.strip(" ?？")]
    if not names:
        return "a message has no speaker. Fill in 患者 or 医生"
    shown = names[:_MOST_NAMED]
    roles = (DOCTOR if number % 2 or _STAFF.search(name) else PATIENT for number, name in enumerate(shown))
    flags = " ".join(
        f"--speaker {_quoted(f'{name}={role}')}" for name, role in zip(shown, roles, strict=True)
    )
    more = f" and {len(names) - len(shown):,} more" if len(names) > len(shown) else ""
    return (
        f"unknown speaker{'s' * (len(names) > 1)} {', '.join(map(repr, shown))}{more}. Say who is who, as in "
        f"{flags} (the roles are patient, doctor, drop, and text for a mere word in a transcript)"
    )


def _quoted(argument: str) -> str:
    """Double quotes work in every shell, Windows's too."""
    if re.fullmatch(r"[\w=.-]+", argument):
        return argument
    return shlex.quote(argument) if re.search(r'["$`!\\]', argument) else f'"{argument}"'
