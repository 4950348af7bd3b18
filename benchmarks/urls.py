from django.urls import include, path

from benchmarks import schemas
from benchmarks.pages import (
    attempts,
    commits,
    evaluations,
    exports,
    listing,
    private,
    source,
    specs,
    starting,
    stopping,
    synced,
    tasks,
    versions,
)

_OF_A_BENCHMARK = [
    path("commits", commits.Commits.as_view(), name="commits"),
    path("specs", specs.Specs.as_view(), name="specs"),
    path("specs/<slug:sha>", specs.Editor.as_view(), name="spec"),
    path("tasks", tasks.Library.as_view(), name="tasks"),
    path("tasks/<slug:sha>", tasks.Checks.as_view(), name="task"),
    path("versions", versions.Versions.as_view(), name="versions"),
    path("versions/<int:number>", versions.Results.as_view(), name="version"),
    path("versions/<int:number>/run", starting.StartRun.as_view(), name="start-run"),
    path("versions/<int:number>/<slug:format>.zip", exports.Download.as_view(), name="export"),
    path("stop", stopping.StopWork.as_view(), name="stop-work"),
    path("settings", private.Settings.as_view(), name="benchmark-settings"),
    path("evaluations", evaluations.Evaluations.as_view(), name="evaluations"),
    path("evaluations/runs/<int:number>", evaluations.Report.as_view(), name="evaluation-run"),
    path("evaluations/<str:name>", evaluations.Planned.as_view(), name="evaluation"),
    path("attempts/<int:number>", attempts.Viewer.as_view(), name="attempt"),
    path("attempts/<int:number>/<slug:part>", attempts.Download.as_view(), name="attempt-part"),
]
urlpatterns = [
    path("benchmarks", listing.Benchmarks.as_view(), name="benchmarks"),
    path("benchmarks/new", listing.NewBenchmark.as_view(), name="new-benchmark"),
    path("benchmarks/new-private", private.NewPrivateBenchmark.as_view(), name="new-private-benchmark"),
    path("workspaces/<int:workspace>/synced", synced.SyncedRuns.as_view(), name="synced-runs"),
    path("workspaces/<int:workspace>/synced/<int:number>", synced.SyncedReport.as_view(), name="synced-run"),
    path("api/sync", synced.sync, name="sync"),
    path(".well-known/fullbench-<slug:kind>-schema.json", schemas.view, name="file-schema"),
    path("benchmarks/<int:pk>", source.Source.as_view(), name="benchmark"),
    path("benchmarks/<int:pk>/", include(_OF_A_BENCHMARK)),
]
