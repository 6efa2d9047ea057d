"""Other people's models of FHIR and of CDS Hooks, by which our outputs are judged.

fhir.resources has R4B, in which the resources that we write are as in R4. The CDS Hooks models are
HealthChain's, which the Makefile installs apart. Neither checks the rule that both standards have
against null and empty values, so that is added here.
"""

import runpy
import sys
from functools import cache
from pathlib import Path

from tests.support.needs import need

_CDS_MODELS = Path(sys.prefix, "cds-models/healthchain/models/responses")


def valid_fhir(resource):
    from fhir.resources.R4B import get_fhir_model_class

    get_fhir_model_class(resource["resourceType"]).model_validate(resource)
    _has_no_empty_value(resource)
    return resource


def valid_discovery(answer):
    _cds_models("cdsdiscovery")["CDSServiceInformation"].model_validate(answer, extra="forbid")
    _has_no_empty_value(answer)
    return answer["services"]


def valid_cards(answer):
    _cds_models("cdsresponse")["CDSResponse"].model_validate(answer, extra="forbid")
    for card in answer["cards"]:
        _has_no_empty_value(card)
        assert len(card["summary"]) < 140
    return answer["cards"]


@cache
def _cds_models(name):
    need(_CDS_MODELS.is_dir(), "Install the CDS Hooks models with `make .venv/dev`.")
    return runpy.run_path(str(_CDS_MODELS / f"{name}.py"))


def _has_no_empty_value(value):
    assert value not in (None, "", [], {})
    if isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            _has_no_empty_value(each)
