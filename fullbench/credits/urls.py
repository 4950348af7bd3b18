"""The URLs of the billing page and of Stripe's webhook."""

from django.urls import path

from fullbench.credits import views

urlpatterns = [
    path("workspaces/<int:workspace>/billing", views.Billing.as_view(), name="billing"),
    path("stripe/webhook", views.stripe_webhook, name="stripe-webhook"),
]
