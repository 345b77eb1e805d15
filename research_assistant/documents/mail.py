"""The reader of e-mail messages: headers, the decoded body, and the names of attachments."""

import email
import email.policy
import re
from collections.abc import Iterator
from typing import Any

from research_assistant.documents.decoding import decode
from research_assistant.documents.document import Content, Document, Page
from research_assistant.documents.html.reader import convert_html
from research_assistant.errors import DocumentError

_HEADERS = ("From", "To", "Cc", "Date", "Subject")
_ENCRYPTED = ("multipart/encrypted", "application/pkcs7-mime", "application/x-pkcs7-mime")


def read_mail(content: Content) -> Document:
    data = content.data.removeprefix(b"\xef\xbb\xbf").lstrip()
    message = email.message_from_bytes(data, policy=email.policy.default)
    if not message.keys():
        raise DocumentError("it has no mail headers; save the message again as .eml")
    if message.get_content_type() in _ENCRYPTED:
        raise DocumentError("it is encrypted or sealed; save a plain copy from your mail program")
    text = _read_message(message)
    # The parser does not raise for a truncated or garbled message; it only lists the defects.
    faults = [type(each).__name__ for part in message.walk() for each in part.defects]
    is_damaged = "\ufffd" in text or any(re.search("Boundary|Base64", each) for each in faults)
    note = "The message is damaged, so a part may be missing or garbled." if is_damaged else ""
    return Document(_read_header(message, "Subject"), (Page(None, text),), note)


def _read_message(message: Any) -> str:
    headers = [f"{name}: {value}" for name in _HEADERS if (value := _read_header(message, name))]
    return "\n\n".join(filter(None, ["\n".join(headers), *_read_part(message)]))


def _read_header(message: Any, name: str) -> str:
    return " ".join(", ".join(map(str, message.get_all(name, ()))).split())


def _read_part(part: Any) -> Iterator[str]:
    kind = part.get_content_type()
    if kind == "message/rfc822":
        yield from (f"Attached message:\n{_read_message(each)}" for each in part.get_payload())
    elif kind in _ENCRYPTED:
        yield "[encrypted part not read]"
    elif kind == "multipart/alternative" and part.is_multipart():
        # HTML is preferred, as the plain version turns 10<sup>3</sup> into 103.
        choices = sorted(part.get_payload(), key=_rank_alternative)
        yield next(filter(None, ("\n\n".join(_read_part(each)).strip() for each in choices)), "")
    elif part.is_multipart():
        yield from (text for each in part.get_payload() for text in _read_part(each))
    elif kind in ("text/plain", "text/html") and not (part.is_attachment() or part.get_filename()):
        yield _read_body(part)
    else:
        yield f"[attachment not read: {part.get_filename() or kind}]"


def _rank_alternative(part: Any) -> int:
    kinds = {each.get_content_type() for each in part.walk()}
    return 0 if "text/html" in kinds else 1 if "text/plain" in kinds else 2


def _read_body(part: Any) -> str:
    text = decode(part.get_payload(decode=True), part.get_content_charset(), errors="replace")
    if part.get_content_subtype() == "html":
        return convert_html(text)
    if text.lstrip().startswith("-----BEGIN PGP MESSAGE-----"):
        return "[encrypted part not read]"
    if str(part.get_param("format")).lower() == "flowed":
        # In flowed text, a trailing space marks a line break that the mail program added.
        joint = "" if str(part.get_param("delsp")).lower() == "yes" else " "
        text = re.sub(r"(?<!^--) \n(?![>\n])", joint, text, flags=re.MULTILINE)
    return text.strip()
