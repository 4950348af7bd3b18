from django.urls import path

from fullbench.workspaces import views

urlpatterns = [
    path("sign-in", views.sign_in, name="sign-in"),
    path("sign-in/<token>", views.sign_in_by_link, name="sign-in-link"),
]
