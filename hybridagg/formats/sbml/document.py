"""From a file to one valid, flat model that holds nothing which we cannot run."""

from __future__ import annotations

import codecs
import gzip
import re
import zlib
from pathlib import Path

import libsbml

from ...errors import ModelError

HARMLESS = re.compile(r"unit|annotation|notes|xhtml|rdf|sbo|metaid", re.I)
"""Published files often break SBML's rules on these, none of which changes a number."""
READ = ("core", "comp", "fbc", "l3v2extendedmath")
"""The packages whose mathematics is either read, or refused by what it holds."""


def read_document(path: Path) -> libsbml.SBMLDocument:
    document = libsbml.readSBMLFromString(_text(path.read_bytes()))
    document.setLocationURI(f"file:{path.resolve()}")  # comp finds other files from there
    _refuse_packages(document)
    _refuse_errors(document)
    if document.getModel() is None:
        raise ModelError("it holds no model.")
    _refuse_constructs(document.getModel())
    for check in ("UNITS_CONSISTENCY", "SBO_CONSISTENCY", "MODELING_PRACTICE"):
        document.setConsistencyChecks(getattr(libsbml, f"LIBSBML_CAT_{check}"), False)
    document.checkConsistency()
    _refuse_errors(document)
    if document.isPackageEnabled("comp"):
        _flatten(document)
        _refuse_constructs(document.getModel())
    return document


def _text(data: bytes) -> str:
    """Without its XML declaration, which would name an encoding that no longer holds."""
    try:
        data = gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data
        declared = re.match(rb"\s*<\?xml[^>]*encoding=['\"]([\w-]+)", data)
        is_wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        text = data.decode("utf-16" if is_wide else declared[1].decode() if declared else "utf-8")
    except (EOFError, OSError, zlib.error) as error:
        raise ModelError(f"its gzip data is truncated or damaged ({error}).") from None
    except (UnicodeError, LookupError):
        text = ""
    if not re.search(r"<(\w+:)?sbml[\s>]", text):
        raise ModelError(
            "it is not SBML, which is XML text with an <sbml> element. "
            "If it is an archive, unpack it and give the model's .xml file."
        )
    start = '<?xml version="1.0" encoding="UTF-8"?>'
    return start + re.sub(r"^\ufeff?\s*(<\?xml\s[^>]*>)?", "", text, count=1)


def _refuse_errors(document: libsbml.SBMLDocument) -> None:
    for error in map(document.getError, range(document.getNumErrors())):
        summary = error.getShortMessage().rstrip(".")
        matters = error.getPackage() in ("", *READ) and not HARMLESS.search(summary)
        if matters and error.getSeverity() >= libsbml.LIBSBML_SEV_ERROR:
            what = "truncated or broken XML" if error.isXML() else "not valid SBML"
            detail = " ".join(error.getMessage().strip().rpartition("\n")[2].split())
            raise ModelError(f"it is {what}. Line {error.getLine()}: {summary}. {detail}")


def _refuse_packages(document: libsbml.SBMLDocument) -> None:
    spaces = document.getNamespaces()
    for uri in map(spaces.getURI, range(spaces.getLength() if spaces else 0)):
        package = re.fullmatch(r".*/sbml/level3/version\d+/(\w+)/version\d+", uri)
        if package and package[1] not in READ and document.getPackageRequired(uri):
            raise ModelError(f"it needs the SBML package {package[1]!r}, which is not supported.")


def _flatten(document: libsbml.SBMLDocument) -> None:
    options = libsbml.ConversionProperties()
    options.addOption("flatten comp", True)
    options.addOption("performValidation", False)  # it would object to units and notes
    if document.convert(options) != libsbml.LIBSBML_OPERATION_SUCCESS:
        _refuse_errors(document)
        raise ModelError("its submodels cannot be joined into one model.")


def _refuse_constructs(model: libsbml.Model) -> None:
    fluxes = model.getPlugin("fbc")
    if fluxes and (
        fluxes.getNumObjectives()
        or fluxes.getNumFluxBounds()
        or not all(reaction.isSetKineticLaw() for reaction in model.getListOfReactions())
    ):
        raise ModelError("it is a flux balance model, which has no course in time. Use COBRApy.")
    if any(rule.isAlgebraic() and rule.isSetMath() for rule in model.getListOfRules()):
        raise ModelError(
            "it has an algebraic rule, which is not supported. Solve the rule for its variable, "
            "and write it as an assignment rule."
        )
    for reaction in model.getListOfReactions():
        if reaction.isSetFast() and reaction.getFast():
            raise ModelError(
                f"{reaction.getId()!r} is a fast reaction, which is not supported. "
                'Set fast="false", and give it large rate constants.'
            )
