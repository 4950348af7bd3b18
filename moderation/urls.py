"""The URLs of the report form and of appeals."""

from django.urls import path

from moderation import pages, views

urlpatterns = [
    path("b/<slug:address>/report", views.report, name="report"),
    path("benchmarks/<int:pk>/versions/<int:number>/appeal", pages.AppealPage.as_view(), name="appeal"),
    path("suites/<int:pk>/appeal", pages.SuiteAppealPage.as_view(), name="suite-appeal"),
]
