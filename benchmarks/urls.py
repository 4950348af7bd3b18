"""The URLs of the creator's pages, the sync endpoint and the YAML files' schemas."""

from django.urls import include, path

from benchmarks.lifecycle import file_schemas
from benchmarks.pages import (
    agents,
    attempts,
    audit,
    benchmark_list,
    commits,
    evaluations,
    exports,
    model_drafts,
    new_benchmark,
    private,
    run_estimate,
    settings,
    source,
    specs,
    stop_work,
    suites,
    synced_runs,
    tasks,
    versions,
)

_BENCHMARK_PATTERNS = [
    path("commits", commits.MinedCommitsPage.as_view(), name="commits"),
    path("specs", specs.SpecListPage.as_view(), name="specs"),
    path("specs/<slug:sha>", specs.SpecEditorPage.as_view(), name="spec"),
    path("tasks", tasks.TaskListPage.as_view(), name="tasks"),
    path("tasks/<slug:sha>", tasks.TaskChecksPage.as_view(), name="task"),
    path("audit", audit.AuditPage.as_view(), name="audit"),
    path("draft", model_drafts.ModelDraftPage.as_view(), name="draft-with-model"),
    path("versions", versions.VersionListPage.as_view(), name="versions"),
    path("versions/<int:number>", versions.ResultsPage.as_view(), name="version"),
    path("versions/<int:number>/run", run_estimate.StartRunPage.as_view(), name="start-run"),
    path("versions/<int:number>/<slug:format>.zip", exports.VersionDownload.as_view(), name="export"),
    path("stop", stop_work.StopWorkPage.as_view(), name="stop-work"),
    path("settings", settings.SettingsPage.as_view(), name="benchmark-settings"),
    path("evaluations", evaluations.EvaluationListPage.as_view(), name="evaluations"),
    path("evaluations/runs/<int:number>", evaluations.EvaluationRunPage.as_view(), name="evaluation-run"),
    path("evaluations/<str:name>", evaluations.EvaluationPlanPage.as_view(), name="evaluation"),
    path("attempts/<int:number>", attempts.AttemptViewerPage.as_view(), name="attempt"),
    path("attempts/<int:number>/<slug:part>", attempts.AttemptDownload.as_view(), name="attempt-part"),
]
urlpatterns = [
    path("benchmarks", benchmark_list.BenchmarkListPage.as_view(), name="benchmarks"),
    path("benchmarks/new", new_benchmark.NewBenchmarkPage.as_view(), name="new-benchmark"),
    path("benchmarks/new-private", private.NewPrivateBenchmarkPage.as_view(), name="new-private-benchmark"),
    path("suites/new", suites.NewSuitePage.as_view(), name="new-suite"),
    path("suites/<int:pk>", suites.SuiteOverviewPage.as_view(), name="suite"),
    path("suites/<int:pk>/run", suites.StartSuiteRunPage.as_view(), name="start-suite-run"),
    path("suites/<int:pk>/attempts.csv", suites.SuiteAttemptsDownload.as_view(), name="suite-attempts"),
    path("workspaces/<int:workspace>/synced", synced_runs.SyncedRunListPage.as_view(), name="synced-runs"),
    path("workspaces/<int:workspace>/synced/<int:number>", synced_runs.SyncedRunPage.as_view(), name="synced-run"),
    path("workspaces/<int:workspace>/agents", agents.AgentsPage.as_view(), name="agents"),
    path("api/sync", synced_runs.sync_endpoint, name="sync"),
    path(".well-known/fullbench-<slug:kind>-schema.json", file_schemas.schema_view, name="file-schema"),
    path("benchmarks/<int:pk>", source.SourcePage.as_view(), name="benchmark"),
    path("benchmarks/<int:pk>/", include(_BENCHMARK_PATTERNS)),
]
