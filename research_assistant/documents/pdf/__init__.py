"""The reader of PDF files: their text as printed, their forms and scans, and who wrote them."""

from research_assistant.documents.document import Content, Document


def read_pdf(content: Content) -> Document:
    # Importing PDFium loads and starts a native library, which most runs never need.
    from research_assistant.documents.pdf.reader import read

    return read(content.data)
