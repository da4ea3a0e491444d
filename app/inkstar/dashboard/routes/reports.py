"""The reports on complaints and clicks."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from inkstar.api.dependencies import RuntimeDependency
from inkstar.dashboard.forms import CatalogueForm, PeriodForm, build_period_params
from inkstar.dashboard.rendering import render_template
from inkstar.schemas.complaints import ComplaintGrouping, ComplaintReportParams
from inkstar.schemas.events import ClickReportParams
from inkstar.service.click_reports import get_click_report
from inkstar.service.complaint_reports import get_complaint_report

router = APIRouter()
COMPLAINT_GROUP_COUNT = 50


class ComplaintForm(CatalogueForm):
    group_by: ComplaintGrouping = "tag"


@router.get("/ui/complaints")
def render_complaints(
    request: Request, runtime: RuntimeDependency, form: Annotated[ComplaintForm, Query()]
) -> Response:
    filters, errors = form.resolve_filters(runtime)
    if errors:
        return render_template(request, "complaints", form=form, errors=errors, report=None)
    params = ComplaintReportParams(**filters, group_by=form.group_by, limit=COMPLAINT_GROUP_COUNT)
    report = get_complaint_report(runtime, params)
    timezone = runtime.data_settings.timezone
    scope = {"item_id": params.item_id, "category": params.category}
    return render_template(
        request,
        "complaints",
        form=form,
        errors=errors,
        report=report,
        current_filters=scope | build_period_params(report["since"], report["until"], timezone),
        previous_filters=scope | build_period_params(report["previous_since"], report["since"], timezone),
    )


@router.get("/ui/clicks")
def render_clicks(request: Request, runtime: RuntimeDependency, form: Annotated[PeriodForm, Query()]) -> Response:
    filters, errors = form.resolve_filters(runtime)
    report = None if errors else get_click_report(runtime, ClickReportParams(**filters))
    return render_template(request, "clicks", form=form, errors=errors, report=report)
