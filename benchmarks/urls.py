from django.urls import path

from benchmarks import views

urlpatterns = [
    path("benchmarks", views.benchmarks, name="benchmarks"),
    path("benchmarks/<int:pk>", views.benchmark, name="benchmark"),
]
