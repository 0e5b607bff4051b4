"""The labelling form and the guidelines, made from the ontology."""

from mieds.annotate.labelstudio.campaign import Campaign
from mieds.core.pages import render
from mieds.schemas.ontology import Role

_PACKAGE = "mieds.annotate.labelstudio"
_WHEN = {
    Role.PATIENT_POSITIVE: "患者一方肯定",
    Role.PATIENT_NEGATIVE: "患者一方否定",
    Role.DOCTOR_POSITIVE: "医生肯定或建议",
    Role.DOCTOR_NEGATIVE: "医生否定或不建议",
    Role.UNKNOWN: "提到了，但窗口内没有结论，例如医生刚问、患者还没答",
}


def labelling_form(campaign: Campaign, review: bool = False) -> str:
    """Label Studio's XML. It carries the campaign's stamp, so a project explains itself to `pull`."""
    return render(_PACKAGE, "form.xml", ontology=campaign.ontology, stamp=campaign.stamp, review=review)


def guidelines(campaign: Campaign, review: bool = False) -> str:
    """HTML for a project's instructions."""
    when = {status: _WHEN[role] for status, role in campaign.ontology.roles.items()}
    return render(
        _PACKAGE,
        "guidelines.html",
        ontology=campaign.ontology,
        rules=campaign.rules,
        when=when,
        review=review,
    )


def project_settings(campaign: Campaign, review: bool) -> dict[str, str]:
    return {
        "label_config": labelling_form(campaign, review),
        "expert_instruction": guidelines(campaign, review),
    }
